import { useEffect, useState } from "preact/hooks";

export const OVERVIEW_LINK = "#/";
const PIPELINE_PREFIX = "#/pipelines/";

export function linkTo(pipelineId: string): string {
  return PIPELINE_PREFIX + encodeURIComponent(pipelineId);
}

/** The id of the Pipeline whose page is open; undefined on the overview. */
export function useOpenPipelineId(): string | undefined {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  if (!hash.startsWith(PIPELINE_PREFIX)) return undefined;
  const segment = hash.slice(PIPELINE_PREFIX.length);
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
