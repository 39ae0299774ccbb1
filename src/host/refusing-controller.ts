// The mode `enforce` on a host that cannot enforce: Documents without limits run, and those with limits do not.
import type { ResourceLimits } from "../document/document.js";
import { cannotEnforce, describeObstacle, type Obstacle } from "./limits.js";
import { PlainGroup } from "./monitor/plain-group.js";
import type { ResourceController } from "./resource-controller.js";

class UnlimitedGroup extends PlainGroup {
  constructor(
    private readonly obstacle: Obstacle,
    platform: NodeJS.Platform,
  ) {
    super(platform);
  }

  setLimits(limits: ResourceLimits | undefined): Promise<void> {
    return limits ? Promise.reject(cannotEnforce(this.obstacle)) : Promise.resolve();
  }
}

export function refusingController(obstacle: Obstacle, platform: NodeJS.Platform): ResourceController {
  return {
    mode: "enforce",
    obstacle: describeObstacle(obstacle),
    async createGroup(_pipelineId, limits) {
      const group = new UnlimitedGroup(obstacle, platform);
      await group.setLimits(limits);
      return group;
    },
    close: () => Promise.resolve(),
  };
}
