// Builds dist/. Types are checked by `make lint`, not here.
import { buildPrograms } from "./build/programs.js";
import { buildSources } from "./build/sources.js";

await buildSources();
await buildPrograms();
