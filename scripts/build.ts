// Builds dist/. Types are checked by `make lint`, not here.
import { buildPrograms } from "./build/programs.js";
import { buildSdkTypes } from "./build/sdk-types.js";
import { buildSources } from "./build/sources.js";
import { buildValidators } from "./build/validators.js";

await buildSources();
await buildPrograms();
await buildValidators();
await buildSdkTypes();
