import type { JSX } from "preact";
import type { Condition } from "../../display/findings.js";
import { safe } from "../../display/safe-text.js";
import type { InstanceState, PipelineState } from "../../protocol/status.js";
import { Icon } from "./icon.js";

const STATES: Record<PipelineState | InstanceState, string> = {
  unready: "Unready",
  starting: "Starting",
  updating: "Updating",
  running: "Running",
  "restart-backoff": "Restarting",
  "start-failed": "Start failed",
};

const CONDITIONS: Record<Condition, string> = {
  failing: ", failing",
  warning: ", with a warning",
  changing: "",
  healthy: ", healthy",
};

/** A name from a Document. It cannot reorder the text around it. */
export function Name({ children }: { children: string }): JSX.Element {
  return <bdi class="name">{safe(children)}</bdi>;
}

export function StatePill(props: { state: PipelineState | InstanceState; condition: Condition }): JSX.Element {
  return (
    <span class={`pill ${props.condition}`}>
      <Icon name={props.condition} />
      {STATES[props.state]}
      <span class="for-readers">{CONDITIONS[props.condition]}</span>
    </span>
  );
}
