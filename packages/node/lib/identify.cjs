// Asks the test runner which test is running.

const { relative, sep } = require("node:path");

/**
 * @typedef {{ name: string, suite?: Task, file?: { filepath: string } }} Task vitest's test
 * @typedef {{ task?: Task, fullName?: string, filePath?: string }} Context
 * @typedef {{ node: { file: string, name: string } } | { parts: string[] }} TestId
 */

// A test may change the working folder.
const root = process.cwd();

/**
 * @param {unknown} [argument] The last that the runner gave the test, which may be its context.
 * @returns {TestId | undefined}
 */
exports.identify = (argument) => {
  /** @type {Context} */
  const context = Object(argument);
  const isNodeContext = typeof context.fullName === "string" && "diagnostic" in context;
  if (isNodeContext) return inFile(context.filePath ?? process.argv[1], `${context.fullName}`);

  /** @type {Task | undefined} */
  const task = context.task?.file ? context.task : fromGlobal("__vitest_worker__")?.current;
  if (task?.file) return inFile(task.file.filepath, titles(task).join(" > "));

  const jest = fromGlobal(Symbol.for("$$jest-matchers-object"))?.state;
  // Concurrent tests overwrite each other's `currentTestName`.
  const name = jest?.currentConcurrentTestName?.() ?? jest?.currentTestName;
  return name === undefined ? undefined : inFile(jest.testPath, name);
};

/** @param {string | symbol} name */
function fromGlobal(name) {
  return Reflect.get(globalThis, name);
}

/**
 * @param {Task} task
 * @returns {string[]}
 */
function titles(task) {
  return [...(task.suite ? titles(task.suite) : []), task.name];
}

/**
 * @param {string} path
 * @param {string} name
 */
function inFile(path, name) {
  return { node: { file: relative(root, path).split(sep).join("/"), name } };
}
