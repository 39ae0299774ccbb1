import { defineConfig } from "vitest/config";

const project = (name: string, testTimeout: number) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout,
    hookTimeout: testTimeout,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 20 } },
  },
});

export default defineConfig({
  test: {
    // Most tests wait on other processes, so more workers than cores still pays.
    maxWorkers: 3,
    projects: [project("unit", 60_000), project("e2e", 90_000), project("system", 180_000)],
  },
});
