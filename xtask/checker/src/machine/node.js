// Single-steps a Wasm module's one exported function through Node's own inspector, and writes out
// each stop.
//
// The output is little-endian words of 32 bits, and a list starts with its length.
//   stop:  a list of the changed frames, outermost first, and a list of the changed memory chunks
//   frame: its depth from 1, its address, and lists of its locals, operands and globals
//   value: its width in bits, and those bits
//   chunk: its start, its end, and its bytes
// The last stop is in the host, at depth 0, with the result as its operand.

const fs = require('node:fs');
const { Session } = require('node:inspector');

const CHUNK_SIZE = 4096;

const session = new Session();
const output = Buffer.alloc(1 << 20);
let written = 0;
let script;
/** The objects that this pause has described: each frame's operands, locals and module, in turn. */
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

/** @typedef {{type: string, value: number | bigint | string}} Value */

/** @type {(values: Value[]) => void} */
function putValues(values) {
  putWord(values.length);
  for (const { type, value } of values) {
    putWord(Number(type.slice(1)));
    // The inspector spells a vector as `i32x4` and four numbers.
    if (type === 'v128') value.split(' ').slice(1).forEach((lane) => putWord(lane | 0));
    else if (type === 'i32') putWord(value);
    else if (type === 'i64') written = output.writeBigInt64LE(value, written);
    else if (type === 'f32') written = output.writeFloatLE(value, written);
    else written = output.writeDoubleLE(value, written);
  }
}

/** The inspector's lists have no length. @type {(list: Record<number, Value>) => Value[]} */
function toArray(list) {
  const values = [];
  while (list[values.length]) values.push(list[values.length]);
  return values;
}

/** @type {(depth: number, address: number, lists: Value[][]) => void} */
function putFrame(depth, address, lists) {
  putWord(depth);
  putWord(address);
  lists.forEach(putValues);
}

/** Ends a stop with the chunks of memory that have changed. @type {() => void} */
function putMemory() {
  const changed = [];
  const isFirstStop = depthBefore === 0;
  const isSame = !isFirstStop && memory.equals(reported);
  for (let start = 0; !isSame && start < memory.length; start += CHUNK_SIZE) {
    const end = start + CHUNK_SIZE;
    if (isFirstStop || memory.compare(reported, start, end, start, end) !== 0) changed.push(start);
  }
  putWord(changed.length);
  for (const start of changed) {
    putWord(start);
    putWord(start + CHUNK_SIZE);
    memory.copy(reported, start, start, start + CHUNK_SIZE);
    written += memory.copy(output, written, start, start + CHUNK_SIZE);
  }
  fs.writeFileSync(1, output.subarray(0, written));
  written = 0;
}

/**
 * The locals, operands and globals of a frame, which is counted from the innermost.
 * @type {(index: number) => Value[][]}
 */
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
  const depth = frames.length;
  const lists = inspect(0);
  // A caller cannot change while it waits, so it is read once. V8 first stops after the
  // declarations of locals and any `block` or `loop`. Those change nothing, so the same state is
  // reported for the function's first byte.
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
// A formatter is handed each object that the inspector describes. Asking for the objects instead
// would double the cost of a step.
globalThis.devtoolsFormatters = [{ header: (object) => void described.push(object) }];
post('Runtime.enable');
post('Runtime.setCustomObjectFormatterEnabled', { enabled: true });

const wasm = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
// A module may import a function of `Math`, which has no frames to step into.
const instance = new WebAssembly.Instance(wasm, { Math });
const main = Object.values(instance.exports).find((item) => typeof item === 'function');
const memory = Buffer.from(instance.exports.memory.buffer);
const reported = Buffer.alloc(memory.length);

// Each pause describes every frame, which is slow. A promise's reaction has none of Node's own
// frames below it.
Promise.resolve().then(() => {
  debugger;
}).then(main).then((result) => {
  putWord(1);
  putFrame(0, 0, [[], [{ type: 'i64', value: result }], []]);
  putMemory();
});
