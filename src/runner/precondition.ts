import { Refusal } from "./refusal.js";

/** What a writer expects of the saved Document. */
export type Precondition =
  { readonly kind: "none" } | { readonly kind: "absent" } | { readonly kind: "matches"; readonly etag: string };

export function requirePrecondition(precondition: Precondition, currentEtag: string | undefined): void {
  if (precondition.kind === "none") {
    throw new Refusal(
      "precondition_required",
      currentEtag === undefined
        ? "To create a Document, send the header If-None-Match: *."
        : "This Document exists. To replace or delete it, GET it and send its ETag, with the quotes, in If-Match.",
    );
  }
  if (precondition.kind === "absent" ? currentEtag === undefined : currentEtag === precondition.etag) return;
  throw new Refusal("precondition_failed", describeMismatch(precondition, currentEtag));
}

function describeMismatch(precondition: Precondition, currentEtag: string | undefined): string {
  if (currentEtag === undefined) return "There is no such Document to replace. To create it, send If-None-Match: *.";
  return precondition.kind === "absent"
    ? "This Document exists already. To replace it, GET it and send its ETag in If-Match."
    : "The Document has changed since that ETag. GET it again, and send its current ETag in If-Match.";
}
