/** Matches the topics that any of the filters, shared or not, can deliver. */
export function topicPattern(filters: readonly string[]): RegExp {
  const patterns = filters.map((filter) =>
    filter
      .replace(/^\$share\/[^/]+\/|^\$queue\//, "")
      .replace(/[\\^$.*?()[\]{}|]/g, "\\$&")
      .replaceAll("+", "[^/]*")
      .replace(/\/#$/, "(?:/.*)?")
      .replace(/^#$/, ".*"),
  );
  return new RegExp(`^(?:${patterns.join("|")})$`, "s");
}
