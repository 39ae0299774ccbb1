import { useLayoutEffect } from "preact/hooks";

/** Shortcuts, by `KeyboardEvent.key`. In a text field, keys are typed as usual and Escape leaves it. */
export function useKeys(actions: Readonly<Record<string, () => void>>): void {
  useLayoutEffect(() => {
    function act(event: KeyboardEvent): void {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target instanceof HTMLInputElement) {
        if (event.key === "Escape") event.target.blur();
      } else if (Object.hasOwn(actions, event.key)) {
        event.preventDefault();
        actions[event.key]!();
      }
    }
    addEventListener("keydown", act);
    return () => removeEventListener("keydown", act);
  });
}
