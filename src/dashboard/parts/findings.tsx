import type { JSX } from "preact";
import type { Finding } from "../../display/findings.js";
import { safe, safeLines } from "../../display/safe-text.js";
import { Icon } from "./icon.js";

const TONES = { error: "failing", warning: "warning", note: "note" } as const;

export function Findings({ findings }: { findings: readonly Finding[] }): JSX.Element | null {
  if (findings.length === 0) return null;
  return (
    <ul class="findings" aria-label="Issues and warnings">
      {findings.map(({ severity, title, detail, code, command }) => (
        <li class={`finding ${TONES[severity]}`}>
          <Icon name={TONES[severity]} />
          <div>
            <p class="finding-title">
              <strong>{safe(title)}</strong>
              {code !== undefined && <span class="code">{safe(code)}</span>}
            </p>
            <p class="finding-detail">{safeLines(detail)}</p>
            {command !== undefined && (
              <p class="finding-command">
                On the host: <code>{command}</code>
              </p>
            )}
          </div>
        </li>
      ))}
    </ul>
  );
}
