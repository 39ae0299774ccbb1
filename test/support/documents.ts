// Pieces for the Documents that tests write.
export const FILE = "tenon.builtin.file@1.0.0";
export const STDOUT = "org.apache.bifromq.tenon.stdout-sink@0.1.0";
export const DUMMY = "org.apache.bifromq.tenon.dummy-source@0.1.0";

/** An entry of `pluginInstances` for the Program `name@version`. */
export function instanceOf(program: string, config: unknown = {}, more = {}) {
  const [programName, exactVersion] = program.split("@");
  return { programName, exactVersion, config, ...more };
}

/** A script that writes the Lua `expression` of each input `line` to a file Sink. */
export function lineScript(expression = "line") {
  return `local out = registry:getBuilder("${FILE}")
function main(event)
  local line = event.payload.line
  out:setLine(${expression})
  emit(out:build())
end`;
}

/** A Document with one Flow, `main`, from the instance `input` to the instance `output`. */
export function oneFlow(id: string, input: unknown, script: string, output: unknown, flow = {}) {
  return {
    specVersion: "1",
    id,
    pluginInstances: { input, output },
    flows: { main: { source: "input", sinks: ["output"], process: { script }, ...flow } },
  };
}

/** From `in.txt` to `out.txt`, both in the Runner's working directory. */
export function fileToFile({ id = "copy", script = lineScript(), source = {}, sink = {}, flow = {} } = {}) {
  const input = instanceOf(FILE, { source: { path: "in.txt", ...source } });
  return oneFlow(id, input, script, instanceOf(FILE, { sink: { path: "out.txt", ...sink } }), flow);
}
