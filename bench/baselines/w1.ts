// W1 in one Node process, with no isolation and no acknowledgements. Arguments: the input file, the output file.
import { openSync, readSync, writeSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { Reading } from "../support/w1.js";

const [input, output] = [openSync(process.argv[2]!, "r"), openSync(process.argv[3]!, "w")];
const chunk = Buffer.allocUnsafe(64 * 1024);
const decoder = new StringDecoder();
let unfinished = "";
for (let count = readSync(input, chunk); count > 0; count = readSync(input, chunk)) {
  const lines = (unfinished + decoder.write(chunk.subarray(0, count))).split("\n");
  unfinished = lines.pop()!;
  let text = "";
  for (const line of lines) {
    const { deviceId, ts, seq, temperature, status } = JSON.parse(line) as Reading;
    if (status === "test") continue;
    text += `${JSON.stringify({ device: deviceId, ts, seq, tempF: temperature * 1.8 + 32, alert: temperature > 30 })}\n`;
  }
  writeSync(output, text);
}
