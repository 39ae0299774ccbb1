/** `subarray` for a hot path on which the array seldom changes. It skips the lookups that cost as much as the view. */
export class Slicer {
  private array: Uint8Array | undefined;
  private buffer!: ArrayBufferLike;
  private offset = 0;

  slice(array: Uint8Array, start: number, end: number): Uint8Array {
    if (array !== this.array) {
      this.array = array;
      this.buffer = array.buffer;
      this.offset = array.byteOffset;
    }
    return new Uint8Array(this.buffer, this.offset + start, end - start);
  }
}
