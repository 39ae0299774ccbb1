// The delegated subtree holds the leaf `runner`, and a group for each run of a Pipeline. Nothing outside it is written.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { ResourceLimits } from "../../document/document.js";
import { errorCodeOf } from "../../platform/errors.js";
import { describeObstacle } from "../limits.js";
import type { Log } from "../log.js";
import type { ResourceController, ResourceGroup } from "../resource-controller.js";
import { missingController, type Subtree } from "./delegation.js";
import {
  childGroups,
  emptyGroup,
  PIPELINE_GROUP_PREFIX,
  readWords,
  removeGroup,
  RUNNER_GROUP,
  writeControl,
} from "./files.js";
import { PipelineGroup } from "./pipeline-group.js";

const CONTROLLERS = ["cpu", "memory", "pids"];

export class CgroupController implements ResourceController {
  readonly mode = "enforce";
  private groupsMade = 0;

  private constructor(
    private readonly subtree: Subtree,
    private readonly log: Log,
  ) {}

  static async takeOver(subtree: Subtree, log: Log): Promise<CgroupController> {
    const controller = new CgroupController(subtree, log);
    await controller.removePipelineGroups();
    // The kernel hands controllers down only from a group that has no process of its own.
    await moveIntoLeaf(subtree.directory);
    const wanted = CONTROLLERS.filter((name) => subtree.controllers.includes(name));
    await writeControl(subtree.directory, "cgroup.subtree_control", wanted.map((name) => `+${name}`).join(" "));
    return controller;
  }

  get obstacle(): string | undefined {
    const missing = missingController(this.subtree);
    return missing && describeObstacle(missing);
  }

  createGroup(pipelineId: string, limits: ResourceLimits | undefined): Promise<ResourceGroup> {
    return PipelineGroup.create(this.subtree, groupName(pipelineId, ++this.groupsMade), limits, this.log);
  }

  close(): Promise<void> {
    return this.removePipelineGroups();
  }

  private async removePipelineGroups(): Promise<void> {
    const { directory } = this.subtree;
    for (const name of childGroups(directory).filter((child) => child.startsWith(PIPELINE_GROUP_PREFIX))) {
      await emptyGroup(join(directory, name));
      await removeGroup(join(directory, name));
      this.log.info({ group: name }, "removed a leftover cgroup");
    }
  }
}

/** The serial number makes the name unique. The id is there for people who read `systemctl status`. */
export function groupName(pipelineId: string, serial: number): string {
  return `${PIPELINE_GROUP_PREFIX}${pipelineId.replace(/[^A-Za-z0-9-]+/g, "_").slice(0, 48)}-${serial}`;
}

async function moveIntoLeaf(directory: string): Promise<void> {
  const leaf = join(directory, RUNNER_GROUP);
  await mkdir(leaf, { recursive: true });
  for (const pid of readWords(directory, "cgroup.procs")) {
    await writeControl(leaf, "cgroup.procs", pid).catch((error: unknown) => {
      if (errorCodeOf(error) !== "ESRCH") throw error;
    });
  }
}
