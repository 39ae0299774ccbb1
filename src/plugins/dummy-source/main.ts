import { runPlugin, untilAborted } from "../../sdk/index.js";

runPlugin({
  source: () => ({ read: untilAborted, settle: () => undefined }),
});
