// Builds dist/. Types are checked by `make lint`, not here.
import { buildBundles } from "./build/bundles.js";
import { buildDashboard } from "./build/dashboard.js";
import { runInPlainNode } from "./build/plain-node.js";
import { buildPrograms } from "./build/programs.js";
import { buildSdk } from "./build/sdk.js";
import { buildTemplates } from "./build/templates.js";
import { buildValidators } from "./build/validators.js";

async function buildJavaScript(): Promise<void> {
  await buildBundles();
  await buildPrograms();
  await buildValidators();
  await buildSdk();
  await buildDashboard();
  buildTemplates();
}

// Binaryen is itself WebAssembly, and optimising it would take longer than its work here.
await Promise.all([runInPlainNode("scripts/build/lua-module.ts", ["--liftoff-only"]), buildJavaScript()]);
