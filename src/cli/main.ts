import { Command, CommanderError } from "commander";
import { safeLines } from "../display/safe-text.js";
import { UserError } from "../platform/errors.js";
import { tenonVersion } from "../platform/installation.js";
import { addApplyCommand } from "./apply.js";
import { addDeadLettersCommand } from "./dead-letters.js";
import { addDeleteCommand } from "./delete.js";
import { addDoctorCommand } from "./doctor.js";
import { addGetCommand } from "./get.js";
import { addInitCommand } from "./init.js";
import { addLogsCommand } from "./logs.js";
import { addPluginCommands } from "./plugin.js";
import { addRunCommand } from "./run.js";
import { addServeCommand, withImpliedServe } from "./serve.js";
import { addStatusCommand } from "./status.js";
import { addTapCommand } from "./tap.js";
import { addTestCommand } from "./test.js";
import { addTopCommand } from "./top.js";
import { addValidateCommand } from "./validate.js";

// Each command's file declares its options, and imports what does the work only when it runs.
const program = new Command("tenon")
  .description("Moves records from Source plugins through Lua to Sink plugins, acknowledged end to end.")
  .version(tenonVersion())
  .showHelpAfterError("Add --help for the options and an example.")
  .exitOverride();

program.commandsGroup("Write and try a Document:");
addInitCommand(program);
addValidateCommand(program);
addTestCommand(program);
addRunCommand(program);
program.commandsGroup("Run and manage Pipelines:");
addServeCommand(program);
addApplyCommand(program);
addStatusCommand(program);
addTopCommand(program);
addLogsCommand(program);
addTapCommand(program);
addDeadLettersCommand(program);
addGetCommand(program);
addDeleteCommand(program);
addPluginCommands(program);
addDoctorCommand(program);

program.parseAsync(withImpliedServe(process.argv.slice(2)), { from: "user" }).catch((error: unknown) => {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof UserError) {
    console.error(`tenon: ${safeLines(error.message)}`);
    process.exitCode = 1;
  } else throw error;
});
