import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { REPOSITORY, tenon } from "../support/command.js";

const optionsIn = (text: string) => (text.match(/--[a-z-]+/g) ?? []).sort();

/** Each command that does something, with its long options but those that find the Runner. */
async function commandsBelow(path: string[]): Promise<[string, string[]][]> {
  const { stdout } = await tenon([...path, "--help"]);
  const sections = stdout.split("\n\n").filter((text) => !/^(Examples?|Arguments|Finding the Runner):/.test(text));
  const terms = sections.flatMap((text) => (/^.*:\n/.test(text) && text.match(/(?<=^ {2})\S+( --\S+)?/gm)) || []);
  const names = terms.filter((term) => /^[a-z]/.test(term) && !["help", "tenon"].includes(term));
  if (names.length === 0 || (path.length > 0 && !stdout.includes("[command]"))) {
    return [[["tenon", ...path].join(" "), optionsIn(terms.join(" ")).filter((option) => option !== "--help")]];
  }
  const commands = [];
  for (const name of names) commands.push(...(await commandsBelow([...path, name])));
  return commands;
}

test("the man page renders without a warning, and has exactly the commands and options of `--help`", async () => {
  const page = spawnSync("groff", ["-man", "-Tascii", "-P-cbou", "-rLL=200n", "-ww", "packaging/tenon.1"], {
    cwd: REPOSITORY,
    encoding: "utf8",
  });
  expect(page.stderr).toBe("");
  const commands = page.stdout.slice(page.stdout.indexOf("\nCOMMANDS"));
  const described = [...commands.matchAll(/^ +(tenon (?:plugin )?[a-z-]+)(.*)$/gm)];
  expect(Object.fromEntries(described.map(([, name, rest]) => [name, optionsIn(rest)]))).toEqual(
    Object.fromEntries(await commandsBelow([])),
  );
});
