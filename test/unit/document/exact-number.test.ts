import fc from "fast-check";
import { expect, test } from "vitest";
import { channelCount } from "../../../src/document/exact-number.js";

test.each([
  [undefined, 64, 1],
  ["1", 64, 64],
  ["0.56", 25, 14],
  ["0.5600000000000000000000001", 25, 15],
  ["56e-2", 25, 14],
  ["1E1", 3, 30],
  ["1e-999999999999", 4096, 1],
])("a ratio of %s on %i CPUs gives %i channels", (ratio, cpus, channels) => {
  expect(channelCount(ratio, cpus)).toBe(channels);
});

test("the channel count is the ceiling of the exact product", () => {
  const ratio = fc.integer({ min: 0, max: 24 }).chain((places) => {
    return fc.tuple(fc.bigInt({ min: 1n, max: 10n ** BigInt(places + 1) }), fc.constant(places));
  });
  const property = fc.property(ratio, fc.integer({ min: 1, max: 1024 }), ([digits, places], cpus) => {
    const scale = 10n ** BigInt(places);
    expect(channelCount(`${digits}e-${places}`, cpus)).toBe(Number((digits * BigInt(cpus) + scale - 1n) / scale));
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});
