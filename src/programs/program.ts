export type ProgramInterface = "source" | "sink" | "source-and-sink";

export interface Platform {
  readonly os: "linux" | "darwin";
  readonly architecture: "amd64" | "arm64";
}

export interface Manifest {
  readonly programName: string;
  readonly exactVersion: string;
  readonly displayName: string;
  readonly description: string;
  readonly interface: ProgramInterface;
  readonly platforms: readonly Platform[];
  readonly command: readonly string[];
}

/** A checked plugin package, unpacked in `directory`. */
export interface Program {
  readonly manifest: Manifest;
  readonly directory: string;
  readonly builtIn: boolean;
}

export const MANIFEST_FILE = "manifest.json";
export const CONFIG_SCHEMA_FILE = "config.schema.json";
export const DESCRIPTOR_FILE = "payload.descriptor.pb";

/** `programName@exactVersion`: a Program's identity, and the id of its payload contract in Lua. */
export function programId(program: Pick<Manifest, "programName" | "exactVersion">): string {
  return `${program.programName}@${program.exactVersion}`;
}
