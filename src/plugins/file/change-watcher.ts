import { watch, type FSWatcher } from "node:fs";

/**
 * Reports writes to the file at a path at once, where the system can. It watches the file and not its folder, whose
 * other files may be busy. It only saves time: the Source also looks at intervals.
 */
export class ChangeWatcher {
  private watcher: FSWatcher | undefined;
  private watched: unknown;

  constructor(
    private readonly path: string,
    private readonly onChange: (event: "rename" | "change") => void,
  ) {}

  /** Watches the path anew if `file`, which stands for what is there now, is another than before. */
  follow(file: unknown): void {
    if (file === this.watched) return;
    this.close();
    this.watched = file;
    try {
      this.watcher = watch(this.path, this.onChange).on("error", () => this.close());
    } catch {
      // The file is gone again, or the system has no watches left.
    }
  }

  close(): void {
    this.watcher?.close();
    this.watcher = undefined;
  }
}
