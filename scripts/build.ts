// Builds dist/. Types are checked by `make lint`, not here.
import { buildBundles } from "./build/bundles.js";
import { buildDashboard } from "./build/dashboard.js";
import { buildLuaModule } from "./build/lua-module.js";
import { buildPrograms } from "./build/programs.js";
import { buildSdkTypes } from "./build/sdk-types.js";
import { buildSources } from "./build/sources.js";
import { buildTemplates } from "./build/templates.js";
import { buildValidators } from "./build/validators.js";

await buildSources();
await buildBundles();
await buildPrograms();
await buildValidators();
await buildSdkTypes();
await buildDashboard();
buildTemplates();
await buildLuaModule();
