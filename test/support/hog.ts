import { pathToFileURL } from "node:url";
import { REPOSITORY } from "./command.js";

export const HOG = `${REPOSITORY}test/fixtures/hog.mjs`;

/** Makes a Document's `output` plugin obey the orders in a file: see the fixture. */
export function withHog(document, ordersFile: string, hog = HOG) {
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(hog)}`, HOG_ORDERS: ordersFile };
  const { output, ...others } = document.pluginInstances;
  return { ...document, pluginInstances: { ...others, output: { ...output, env } } };
}
