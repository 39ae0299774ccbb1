// Lines over time, drawn in a 100 by 100 box that CSS stretches.
import type { JSX } from "preact";
import { HISTORY_MS, type Measure, type Point } from "../state/history.js";

const MINUTE_MS = 60_000;
/** Points further apart are not joined: the page was asleep. */
const MAX_STEP_MS = 20_000;

export interface Scale {
  readonly end: number;
  readonly spanMs: number;
  readonly top: number;
}

/** The time axis grows by whole minutes while the history fills. */
export function scaleFor(points: readonly Point[], top: number): Scale {
  const end = points.at(-1)?.at ?? 0;
  const minutes = Math.max(Math.ceil((end - (points[0]?.at ?? 0)) / MINUTE_MS), 1);
  return { end, spanMs: Math.min(minutes * MINUTE_MS, HISTORY_MS), top };
}

export function peakOf(points: readonly Point[], measures: readonly Measure[]): number {
  return Math.max(0, ...measures.flatMap((measure) => points.map((point) => point[measure] ?? 0)));
}

export const xOf = (at: number, scale: Scale): number => 100 - ((scale.end - at) / scale.spanMs) * 100;
export const yOf = (value: number, scale: Scale): number => 100 - (value / scale.top) * 100;

export function Plot(props: { points: readonly Point[]; measures: readonly Measure[]; scale: Scale }): JSX.Element {
  return (
    <svg class="plot" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {props.measures.map((measure, index) => (
        <g key={measure} class={`series ${measure}`}>
          {runsOf(props.points, measure).map((run) => {
            const xs = run.map(({ at }) => xOf(at, props.scale).toFixed(2));
            const line = `M${run.map((point, i) => `${xs[i]} ${yOf(point[measure]!, props.scale).toFixed(2)}`).join("L")}`;
            return (
              <>
                {index === 0 && <path class="area" d={`${line}V100H${xs[0]}z`} />}
                <path class="line" d={line} />
              </>
            );
          })}
        </g>
      ))}
    </svg>
  );
}

export function Sparkline({ points, measure }: { points: readonly Point[]; measure: Measure }): JSX.Element {
  const peak = peakOf(points, [measure]);
  const end = points.at(-1)?.at ?? 0;
  const start = points.find((point) => point[measure] !== undefined)?.at ?? end;
  // It has no axis, so it takes its whole width as soon as there is a shape to show.
  const scale = { end, spanMs: Math.max(end - start, MINUTE_MS / 6), top: peak * 1.1 || 1 };
  return (
    <span class={peak === 0 ? "sparkline flat" : "sparkline"}>
      <Plot points={points} measures={[measure]} scale={scale} />
    </span>
  );
}

/** The stretches in which the measure is known. What lies between them is left blank. */
function runsOf(points: readonly Point[], measure: Measure): Point[][] {
  const runs: Point[][] = [];
  points.forEach((point, index) => {
    if (point[measure] === undefined) return;
    const previous = points[index - 1];
    if (previous?.[measure] === undefined || point.at - previous.at > MAX_STEP_MS) runs.push([]);
    runs.at(-1)!.push(point);
  });
  return runs;
}
