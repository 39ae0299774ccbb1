import { runPlugin } from "../../sdk/index.js";
import type { FileConfig } from "./config.js";

runPlugin<FileConfig, number>({
  source: async (context) => (await import("./source.js")).FileSource.start(context),
  sink: async (context) => new (await import("./sink.js")).FileSink(context),
});
