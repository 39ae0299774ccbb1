import type { JSX } from "preact";

const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

/** Each condition has a shape of its own, so that none is told by colour alone. */
const PATHS = {
  healthy: `${CIRCLE}M8.2 12.3l2.6 2.6 5-5.4`,
  warning: "M12 4 2.8 19.5h18.4zM12 10v4M12 16.8v.1",
  failing: "M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM9 9l6 6M15 9l-6 6",
  changing: `${CIRCLE}M12 7.5V12l3 2`,
  note: `${CIRCLE}M12 11v5M12 8v.1`,
  back: "M14.5 6l-6 6 6 6",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16.2 16.2 20 20",
  light:
    "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8M12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
  dark: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  offline: `${CIRCLE}M5.7 5.7l12.6 12.6`,
  pipeline: "M3 9h5v6H3zM16 9h5v6h-5zM8 12h8",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
