import { errorCodeOf, UserError } from "../../platform/errors.js";
import { coloursFor } from "./colours.js";

/** Writes no faster than the reader takes it. False once the reader has gone, as `head` does. */
export function writeOutput(content: string | Uint8Array): Promise<boolean> {
  // The callback gets the error. Without a listener, it would also end the process.
  if (!process.stdout.listeners("error").includes(ignore)) process.stdout.on("error", ignore);
  return new Promise((resolve, reject) => {
    process.stdout.write(content, (error) => {
      if (error && errorCodeOf(error) !== "EPIPE") reject(new UserError(`cannot write the output: ${error.message}.`));
      else resolve(!error);
    });
  });
}

/** Says something that is not a result, such as what to do next. */
export function remark(text: string): void {
  console.error(coloursFor(process.stderr).dim(text));
}

function ignore(): void {}
