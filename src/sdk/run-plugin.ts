import type { Plugin } from "./plugin.js";

/** Connects the plugin to its Pipeline and runs it until the Pipeline stops it. */
export declare function runPlugin<Config, Ticket = undefined>(plugin: Plugin<Config, Ticket>): void;
