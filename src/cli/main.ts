#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { UserError } from "../platform/errors.js";
import { tenonVersion } from "../platform/installation.js";
import { addDoctorCommand } from "./doctor.js";
import { addPluginCommands } from "./plugin.js";
import { addRunCommand } from "./run.js";
import { addServeCommand, withImpliedServe } from "./serve.js";
import { addValidateCommand } from "./validate.js";

// Each command's file declares its options, and imports what does the work only when it runs.
const program = new Command("tenon")
  .description("Moves records from Source plugins through Lua to Sink plugins, acknowledged end to end.")
  .version(tenonVersion())
  .showHelpAfterError("Add --help for the options and an example.")
  .exitOverride();

addServeCommand(program);
addRunCommand(program);
addValidateCommand(program);
addPluginCommands(program);
addDoctorCommand(program);

try {
  await program.parseAsync(withImpliedServe(process.argv.slice(2)), { from: "user" });
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof UserError) {
    console.error(`tenon: ${error.message}`);
    process.exitCode = 1;
  } else throw error;
}
