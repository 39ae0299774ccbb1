/** An instance's `config`. Tenon checks it against config.schema.json before the plugin starts: keep the two alike. */
export interface Config {
  readonly label: string;
}
