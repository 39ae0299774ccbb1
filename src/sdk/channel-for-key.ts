/** The same key always gives the same channel, so that the records of one key stay in order and meet one Lua state. */
export function channelForKey(key: Uint8Array, channelCount: number): number {
  if (channelCount === 1) return 0;
  let hash = 0x811c9dc5;
  for (const byte of key) hash = Math.imul(hash ^ byte, 0x01000193);
  // The low bits of FNV-1a depend only on the low bits of each byte.
  return ((hash ^ (hash >>> 15)) >>> 0) % channelCount;
}
