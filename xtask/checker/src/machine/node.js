// Single-steps a Wasm module's one exported function through Node's own inspector, and writes out each stop.
//
// All is in little-endian words of 32 bits, and a list starts with its length.
//   stop:  a list of the frames that have changed, outermost first, and a list of the pieces of memory that have
//   frame: its depth, from 1, its address, and a list of values each for its locals, operands and globals
//   value: how many bits it has, and those
//   piece: its start, its end, and its bytes
// The last stop is in the host, at depth 0, with the result as its operand.

const fs = require('node:fs');
const { Session } = require('node:inspector');

const PIECE = 4096;

const session = new Session();
const output = Buffer.alloc(1 << 20);
let written = 0;
let script;
/** The objects that a pause has described: for each frame in turn, those of its operands, locals and module. */
let described = [];
let depthBefore = 0;

/** @type {(method: string, parameters?: object) => void} */
function post(method, parameters) {
  session.post(method, parameters, (error) => {
    if (error) throw error;
  });
}

/** @type {(number: number) => void} */
function putWord(number) {
  written = output.writeInt32LE(number, written);
}

/** @typedef {{type: string, value: number | bigint}} Value */

/** @type {(values: Value[]) => void} */
function putValues(values) {
  putWord(values.length);
  for (const { type, value } of values) {
    putWord(type === 'i32' || type === 'f32' ? 32 : 64);
    if (type === 'i32') putWord(value);
    else if (type === 'i64') written = output.writeBigInt64LE(value, written);
    else if (type === 'f32') written = output.writeFloatLE(value, written);
    else written = output.writeDoubleLE(value, written);
  }
}

/** The inspector's lists have no length. @type {(list: Record<number, Value>) => Value[]} */
function toArray(list) {
  const values = [];
  for (let value; (value = list[values.length]); ) values.push(value);
  return values;
}

/** @type {(depth: number, address: number, lists: Value[][]) => void} */
function putFrame(depth, address, lists) {
  putWord(depth);
  putWord(address);
  lists.forEach(putValues);
}

/** Ends a stop. @type {() => void} */
function putMemory() {
  const changed = [];
  const isSame = depthBefore > 0 && memory.equals(reported);
  for (let start = 0; !isSame && start < memory.length; start += PIECE) {
    if (depthBefore === 0 || memory.compare(reported, start, start + PIECE, start, start + PIECE)) changed.push(start);
  }
  putWord(changed.length);
  for (const start of changed) {
    putWord(start);
    putWord(start + PIECE);
    memory.copy(reported, start, start, start + PIECE);
    written += memory.copy(output, written, start, start + PIECE);
  }
  fs.writeFileSync(1, output.subarray(0, written));
  written = 0;
}

/** The locals, operands and globals of a frame, counted from the innermost. @type {(index: number) => Value[][]} */
function inspect(index) {
  const starts = described.flatMap((object, at) => (Object.hasOwn(object, 'stack') ? [at] : []));
  const [{ stack }, locals, { globals }] = described.slice(starts[index]);
  return [locals, stack, globals].map(toArray);
}

/** @type {(location: {columnNumber: number}) => number} */
const addressOf = (location) => location.columnNumber - script.codeOffset;

/** @type {(frames: object[]) => void} */
function report(frames) {
  const [frame, caller] = frames;
  const [depth, lists] = [frames.length, inspect(0)];
  // A caller cannot change while it waits, so it is read once. V8 first stops after the declarations of locals
  // and any `block` or `loop`. Those change nothing, so the same state is reported for the function's first byte.
  if (depth > depthBefore) {
    putWord(caller ? 2 : 1);
    if (caller) putFrame(depth - 1, addressOf(caller.location), inspect(1));
    putFrame(depth, addressOf(frame.functionLocation), lists);
    putMemory();
  }
  depthBefore = depth;
  putWord(1);
  putFrame(depth, addressOf(frame.location), lists);
  putMemory();
  // The runtime library is not under test.
  post(frame.functionName.startsWith('$__') ? 'Debugger.stepOut' : 'Debugger.stepInto');
}

session.connect();
session.on('Debugger.scriptParsed', ({ params }) => {
  if (params.scriptLanguage === 'WebAssembly') script = params;
});
session.on('Debugger.paused', ({ params: { callFrames } }) => {
  const frames = callFrames.filter((frame) => frame.location.scriptId === script.scriptId);
  if (frames.length > 0) report(frames);
  else post(depthBefore === 0 ? 'Debugger.stepInto' : 'Debugger.resume');
  described = [];
});
post('Debugger.enable');
// A formatter is handed each object that the inspector describes. To ask for them would double the cost of a step.
globalThis.devtoolsFormatters = [{ header: (object) => void described.push(object) }];
post('Runtime.enable');
post('Runtime.setCustomObjectFormatterEnabled', { enabled: true });

const instance = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[1])));
const main = Object.values(instance.exports).find((item) => typeof item === 'function');
const memory = Buffer.from(instance.exports.memory.buffer);
const reported = Buffer.alloc(memory.length);

// Each pause describes every frame, at a cost. A promise's reaction has none of Node's below it.
Promise.resolve().then(() => {
  debugger;
}).then(main).then((result) => {
  putWord(1);
  putFrame(0, 0, [[], [{ type: 'i64', value: result }], []]);
  putMemory();
});
