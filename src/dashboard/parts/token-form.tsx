import type { JSX } from "preact";
import type { Access } from "../state/preferences.js";

export function TokenForm({
  access,
  label,
  problem,
}: {
  access: Access;
  label: string;
  problem?: string;
}): JSX.Element {
  function submit(event: JSX.TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    access.setToken((fields.get("token") as string).trim(), fields.has("remember"));
  }
  return (
    <form class="token-form" onSubmit={submit}>
      <input
        name="token"
        type="password"
        aria-label={label}
        placeholder={label}
        autocomplete="off"
        required
        pattern="\s*[!-~]+\s*"
        title="A token is ASCII, without spaces"
      />
      <button class="primary">Use token</button>
      <label>
        <input name="remember" type="checkbox" /> Remember on this device
      </label>
      {problem !== undefined && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </form>
  );
}
