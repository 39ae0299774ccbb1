import { UserError } from "../platform/errors.js";

export type PackageErrorCode =
  | "plugin_package_too_large"
  | "plugin_package_invalid"
  | "plugin_manifest_invalid"
  | "plugin_config_schema_invalid"
  | "plugin_payload_contract_invalid"
  | "plugin_platform_mismatch"
  | "plugin_version_conflict"
  | "plugin_built_in";

/** Why a package is refused, with the code that the API gives for it. */
export class PackageError extends UserError {
  override readonly name = "PackageError";

  constructor(
    readonly code: PackageErrorCode,
    message: string,
  ) {
    super(message);
  }
}
