import { listed } from "../document/wording.js";
import { programId, type Manifest, type Platform } from "./program.js";

/** A host that no manifest can name keeps Node's words for it. */
export function currentPlatform(): Platform {
  return { os: process.platform, architecture: process.arch === "x64" ? "amd64" : process.arch } as Platform;
}

export function platformName({ os, architecture }: Platform): string {
  return `${os}/${architecture}`;
}

/** Says why the Program cannot run on this host, if it cannot. */
export function platformMismatch(manifest: Manifest): string | undefined {
  const here = platformName(currentPlatform());
  const supported = manifest.platforms.map(platformName);
  if (supported.includes(here)) return undefined;
  return `${programId(manifest)} runs on ${listed(supported, "and")}, and this host is ${here}; use a package built for it`;
}
