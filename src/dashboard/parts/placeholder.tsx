import type { ComponentChildren, JSX } from "preact";
import { Icon, type IconName } from "./icon.js";

/** A whole page that says why there is nothing else to show, and what to do. */
export function Placeholder(props: { icon: IconName; title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <section class="card placeholder">
      <Icon name={props.icon} />
      <h1>{props.title}</h1>
      {props.children}
    </section>
  );
}
