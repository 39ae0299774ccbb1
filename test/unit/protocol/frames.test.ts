import fc from "fast-check";
import { expect, test } from "vitest";
import { FrameReader } from "../../../src/protocol/frame-reader.js";
import { OK } from "../../../src/protocol/frames.js";
import { RecordChunk } from "../../../src/protocol/record-chunk.js";
import { readResult, ResultBatch } from "../../../src/protocol/result-frames.js";

test("records come out as they went in, wherever reads end and however late they are taken", () => {
  const reads = fc.array(fc.record({ size: fc.integer({ min: 1, max: 300 }), take: fc.nat(3) }), { minLength: 1 });
  const property = fc.property(fc.array(fc.uint8Array({ maxLength: 200, size: "max" })), reads, (payloads, plan) => {
    const chunk = new RecordChunk(0);
    for (const payload of payloads) chunk.append(payload, 0, payload.length);
    const stream = chunk.takeUnsent();
    const reader = new FrameReader(200);
    const seen = [];
    const take = (count) => {
      while (count-- > 0 && reader.next()) seen.push(reader.bytes.slice(reader.start, reader.end));
    };
    for (let at = 0, turn = 0; at < stream.length; turn++) {
      const step = plan[turn % plan.length];
      reader.append(stream.subarray(at, (at += step.size)));
      take(step.take);
    }
    take(Infinity);
    expect(seen).toEqual(payloads);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test("a frame over the limit is refused by its header alone", () => {
  const reader = new FrameReader(1024);
  reader.append(Uint8Array.of(0xff, 0xff, 0xff, 0xff, 2));
  expect(() => reader.next()).toThrow("a frame of 4294967295 bytes, where the limit is 1024");
});

test("results keep their causes and numbers beyond 32 bits, and neighbours are joined", () => {
  const failure = { status: "ERROR", cause: { code: "x", message: "é" } } as const;
  const batch = new ResultBatch();
  batch.add(2 ** 32 - 1, 1, OK);
  batch.add(2 ** 32, 2, OK);
  batch.add(2 ** 40, 1, failure);
  const reader = new FrameReader(1024);
  reader.append(batch.take());
  const seen = [];
  while (reader.next()) readResult(reader.bytes, reader.start, reader.end, (...result) => seen.push(result));
  expect(seen).toEqual([
    [2 ** 32 - 1, 3, OK],
    [2 ** 40, 1, failure],
  ]);
  expect(batch.take()).toBeUndefined();
});
