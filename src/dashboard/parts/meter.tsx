import type { JSX } from "preact";
import { NEAR_LIMIT } from "../../display/findings.js";

interface MeterProps {
  readonly used: number | undefined;
  readonly limit: number | undefined;
  readonly format: (value: number | undefined) => string;
}

/** Use against its limit. Without a limit there is nothing to fill, so there is no bar. */
export function Meter({ used, limit, format }: MeterProps): JSX.Element {
  if (limit === undefined) return <span class="figure">{format(used)}</span>;
  const share = (used ?? 0) / limit;
  return (
    <>
      <span class="figure">
        {format(used)} <small>of {format(limit)}</small>
      </span>
      <span class={share >= NEAR_LIMIT ? "meter warning" : "meter"} aria-hidden="true">
        <span style={{ width: `${Math.min(share, 1) * 100}%` }} />
      </span>
    </>
  );
}
