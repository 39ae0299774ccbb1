// Builds dist/. Types are checked by `make lint`, not here.
import { buildBundles } from "./build/bundles.js";
import { buildDashboard } from "./build/dashboard.js";
import { buildLuaModule } from "./build/lua-module.js";
import { buildPrograms } from "./build/programs.js";
import { buildSdk } from "./build/sdk.js";
import { buildTemplates } from "./build/templates.js";
import { buildValidators } from "./build/validators.js";

await buildBundles();
await buildPrograms();
await buildValidators();
await buildSdk();
await buildDashboard();
buildTemplates();
await buildLuaModule();
