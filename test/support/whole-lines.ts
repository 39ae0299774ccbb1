import type { Readable } from "node:stream";

/** Unlike readline, it leaves out the unfinished line of a writer that was killed. */
export function onWholeLines(stream: Readable, take: (line: string) => void) {
  let unfinished = "";
  stream.on("error", () => undefined);
  stream.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) take(line);
  });
}
