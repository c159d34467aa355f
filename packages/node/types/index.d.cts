/** A block of a scripted reply, in the form that a script file has. */
export type Block = Readonly<Record<string, unknown>>;

/** What a step of a script has besides its reply. */
export interface StepOptions {
  /** In place of the natural stop reason. */
  stop?: string;
  /** In place of the natural token counts. */
  usage?: Readonly<Record<string, unknown>>;
  /** An error response with this status. */
  status?: number;
  /** Such as `cut@text`. */
  fault?: string;
  /** Answers only a request that holds this text, or offers this tool. */
  when?: { user?: string; system?: string; model?: string; tool?: string };
  /** Text that the newest user message must hold. */
  expect?: string;
  /** Answers any number of times, including none. */
  repeat?: boolean;
  /** More headers for the response. */
  headers?: Readonly<Record<string, string>>;
  /** More fields for the message. */
  message?: Readonly<Record<string, unknown>>;
  /** How many characters each delta has. */
  delta_chars?: number;
}

/** The settings of one run. Most are flags of `msgtape replay`. */
export interface TapeOptions {
  /** Another tape than the test's own, or a script file, by its path in the folder of tapes. */
  tape?: string;
  /** Replies that are written by hand, in place of a tape. */
  script?: { steps: readonly (StepOptions & { reply?: string | readonly Block[] })[] };
  /** Such as `["status:529x2", "cut@thinking"]`. */
  faults?: readonly string[];
  /** Patterns of text that varies between runs, by name. */
  vars?: Readonly<Record<string, string>>;
  /** Facts of this run, such as a temporary folder, by name. */
  set?: Readonly<Record<string, string>>;
  /** JSON pointers to the parts of a request that do not count. */
  ignore?: readonly string[];
  /** The ids of rules that refuse nothing. */
  allow?: readonly string[];
  match?: "exact" | "content" | "conversation" | "order";
  pace?: "instant" | "recorded" | number;
  repeat?: boolean;
  strict?: boolean;
  /** Also answers clients whose `https` URL is fixed. A list names further hosts. */
  intercept?: boolean | readonly string[];
  /** Also runs the test under every fault. `MSGTAPE_SWEEP=1` makes `true` the default. */
  sweep?: boolean | SweepOptions;
}

/** The flags of `msgtape sweep`. */
export interface SweepOptions {
  all?: boolean;
  /** Such as `["cut", "2:reset@text"]`. */
  only?: readonly string[];
  strict?: boolean;
  /** Named as in `only`. */
  knownFailures?: readonly string[];
  /** The seconds after which a run counts as hung. */
  timeout?: number;
}

/** A request that the code under test sent. */
export interface SentRequest {
  method: string;
  path: string;
  /** Those that a tape keeps, with names in lower case. Keys are not among them. */
  headers: Record<string, string>;
  body: string;
  /** The body, parsed. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into it freely, as after JSON.parse
  readonly json: any;
  /** The status of its response, once that has begun. */
  status: number | null;
}

/** One test's run. Await its methods only if the client runs in another process or avoids `fetch`. */
export interface Tape {
  /** For a client that does not read `ANTHROPIC_BASE_URL`. */
  readonly baseURL: string;
  /** Adds a scripted reply. A test that has one uses no recorded tape. */
  reply(blocks: string | Block | readonly (string | Block)[], step?: StepOptions): Promise<void>;
  /** One request must be refused: by this rule, or with this text in its message, if given. */
  expectRefusal(rule?: string): Promise<void>;
  /** The test must send no request. */
  expectNoRequest(): Promise<void>;
  /** The requests so far, oldest first. */
  requests(): Promise<SentRequest[]>;
}

/**
 * Makes a test function for vitest, Jest or node:test, with a tape that is named after the test.
 * `body` gets the tape, and then the runner's own arguments.
 */
export function taped<Arguments extends unknown[]>(
  body: (tape: Tape, ...rest: Arguments) => unknown,
  options?: TapeOptions,
): (...rest: Arguments) => Promise<void>;

/**
 * Calls `body` with a run, and throws if the run fails.
 * @param test A name for the tape, or the test's context in vitest or node:test.
 */
export function withTape<Result>(
  test: string | object,
  body: (tape: Tape) => Result,
  options?: TapeOptions,
): Promise<Awaited<Result>>;

/** A call of the tool `name`. */
export function toolUse(
  name: string,
  input?: Readonly<Record<string, unknown>>,
): { tool: string; input: object };

/** A thinking block, which gets a fresh signature. */
export function thinking(text: string): { thinking: string };

/** A call of the advisor, and its advice. */
export function advisor(advice: string): { advisor: string };

/** A call of the advisor that fails with this error code. */
export function advisorError(code: string): { advisor_error: string };
