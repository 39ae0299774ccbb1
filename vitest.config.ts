import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The guest machine takes longest by far, so it starts first. */
class GuestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isGuest = ({ moduleId }: TestSpecification) => Number(moduleId.endsWith("/system/service.test.ts"));
    return (await super.sort(files)).sort((one, other) => isGuest(other) - isGuest(one));
  }
}

const project = (name: string, testTimeout: number, env = {}) => ({
  test: {
    name,
    env,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout,
    hookTimeout: testTimeout,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 20 } },
  },
});

// Where this is set, every Node process that a test starts would parse the certificates first.
const noExtraCertificates = { NODE_EXTRA_CA_CERTS: "" };

export default defineConfig({
  test: {
    // Most tests wait on other processes, so more workers than cores still pays.
    maxWorkers: 3,
    sequence: { sequencer: GuestFirst },
    projects: [project("unit", 60_000), project("e2e", 90_000, noExtraCertificates), project("system", 180_000)],
  },
});
