import { PayloadReader, runPlugin } from "../../sdk/index.js";

const ESCAPES: Record<string, string> = { "\\": "\\\\", "\r": "\\r", "\n": "\\n" };

function oneLineMessage(record: Uint8Array): string {
  const reader = new PayloadReader(record);
  let message = "";
  for (let field = reader.nextField(); field !== 0; field = reader.nextField()) {
    if (field === 1) message = reader.string();
  }
  return message.replace(/[\\\r\n]/g, (character) => ESCAPES[character]!);
}

runPlugin({
  sink: () => ({
    write({ records }) {
      const time = new Date().toISOString();
      const lines = records.map((record) => `${time} ${oneLineMessage(record)}\n`).join("");
      return new Promise((resolve, reject) => {
        process.stdout.write(lines, (error) => (error ? reject(error) : resolve()));
      });
    },
  }),
});
