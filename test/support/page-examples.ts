import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { REPOSITORY } from "./command.js";

export const pageText = (page: string) => readFileSync(`${REPOSITORY}docs/${page}`, "utf8");

/** The fenced blocks of one language in a page of the manual. */
export function examplesIn(page: string, language: string) {
  return [...pageText(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\`$`, "gms"))].map(([, text]) => text);
}

/** Saves each block whose first line is a comment with a file's name. */
export function saveExamples(page: string, directory: string) {
  for (const text of examplesIn(page, "\\w+")) {
    const name = /^(?:\/\/|--) (\S+\.\w+)\n/.exec(text)?.[1];
    if (!name) continue;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
}
