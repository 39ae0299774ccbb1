import { expect, test } from "vitest";
import { TopScreen } from "../../../../src/cli/output/top-screen.js";
import { widthOf } from "../../../../src/cli/output/width.js";
import { pipelineStatus } from "../../../support/statuses.js";

const warnings = [{ code: "dead_letters", message: "a long cause ".repeat(30) }];
const fleet = Array.from({ length: 50 }, (_, index) => pipelineStatus({ id: `温度-${index}-${"x".repeat(index)}` }));
const selected = (screen: TopScreen) => screen.lines(200, 20).find((line) => line.startsWith("›"));

test("it fills a terminal of any size exactly, on the list and on a Pipeline", () => {
  const screen = new TopScreen("socket", { at: 0, pipelines: [...fleet, pipelineStatus({ warnings })] });
  for (const key of ["end", "home", "return"]) {
    screen.press(key);
    for (const [width, height] of [
      [1, 1],
      [20, 5],
      [80, 24],
      [250, 70],
    ]) {
      const lines = screen.lines(width, height);
      expect(lines).toHaveLength(height);
      expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(width);
    }
  }
});

test("the selection scrolls into view, and follows its Pipeline when trouble reorders the list", () => {
  const screen = new TopScreen("socket", { at: 0, pipelines: fleet });
  for (const key of ["end", "up"]) screen.press(key);
  expect(selected(screen)).toContain("温度-48-");
  screen.show({ at: 1000, pipelines: fleet.with(49, { ...fleet[49], warnings }) });
  expect(selected(screen)).toContain("温度-48-");
});

test("an open Pipeline that is deleted leads back to the list", () => {
  const screen = new TopScreen("socket", { at: 0, pipelines: fleet });
  screen.press("return");
  screen.show({ at: 1000, pipelines: [] });
  expect(screen.lines(80, 24).join("\n")).toContain("No Pipelines yet");
});
