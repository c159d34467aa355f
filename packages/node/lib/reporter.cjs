// Tells `msgtape replay --prune` whether the whole suite ran. It prints nothing, and serves as a
// reporter for vitest, Jest and node:test, each of which calls only its own methods.

const { Transform } = require("node:stream");
const { call } = require("./server.cjs");

const SKIPPED = "tests were skipped";
const FILTERED = "the command line selects only some tests";

class Reporter extends Transform {
  /** @type {string | null} */
  #partial = null;

  /** @param {Record<string, unknown>} [jest] Jest's global configuration. */
  constructor(jest) {
    super({ writableObjectMode: true });
    const { testPathPatterns, testPathPattern, testNamePattern, ...more } = Object(jest);
    const filters = ["onlyChanged", "onlyFailures", "changedSince", "findRelatedTests", "shard"];
    const paths = testPathPatterns?.patterns.length || testPathPattern;
    const projects = process.argv.some((word) =>
      /^--(select|ignore)Projects|^--testPathIgnore/.test(word),
    );
    this.#note(paths || projects || testNamePattern || filters.some((it) => more[it]), FILTERED);
  }

  /**
   * Jest.
   * @param {unknown} _
   * @param {{ numPendingTests: number, numPendingTestSuites: number }} results
   */
  onRunComplete(_, results) {
    this.#note(results.numPendingTests + results.numPendingTestSuites, SKIPPED);
    return this.#tell();
  }

  /**
   * vitest.
   * @param {{ config: Record<string, unknown>, filenamePattern?: string[] }} vitest
   */
  onInit(vitest) {
    this.vitest = vitest;
  }

  /** @param {{ children: { allTests(state: string): Iterable<unknown> } }[]} modules */
  onTestRunEnd(modules) {
    const { config, filenamePattern } = Object(this.vitest);
    const filters = [config.testNamePattern, config.changed, config.related, config.shard];
    const lists = [filenamePattern, config.project, config.cliExclude, config.tagsFilter];
    this.#note(filters.some(Boolean) || lists.some((list) => list?.length), FILTERED);
    this.#note(
      modules.some((module) => [...module.children.allTests("skipped")].length),
      SKIPPED,
    );
    return this.#tell();
  }

  /**
   * node:test.
   * @param {{ data?: { skip?: unknown } }} event
   * @param {string} _
   * @param {() => void} next
   */
  _transform(event, _, next) {
    this.#note(event.data?.skip, SKIPPED);
    next();
  }

  /** @param {(error?: Error) => void} done */
  _flush(done) {
    const filter = /^--test-(name-pattern|skip-pattern|only|shard|rerun-failures)/;
    const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")];
    this.#note(process.argv.length > 1 || flags.some((flag) => filter.test(flag)), FILTERED);
    this.#tell().then(() => done(), done);
  }

  /**
   * @param {unknown} applies
   * @param {string} reason
   */
  #note(applies, reason) {
    if (applies) this.#partial ??= reason;
  }

  async #tell() {
    const url = process.env.MSGTAPE_URL;
    if (url) await call("POST", `${url}/_msgtape/suite`, { partial: this.#partial });
  }
}

module.exports = Reporter;
