// One change stream for all the tabs of a browser, reopened after any failure.
//
// Over HTTP/1.1 a browser has six connections to a host, so a stream for each tab would use them up.
// One tab, the leader, reads the stream and broadcasts it. The others ping the leader, and take over
// when it does not answer. Web Locks would elect it too, but plain http does not have them.

/** How often a tab checks on the leader, and the leader on its stream. */
const CHECK_MS = 1000;
/** How long a new tab waits for a leader to answer. */
const FIRST_CHECK_MS = 150;
const MAX_RETRY_MS = 20_000;

/** @typedef {{table: string, match: number | null, previous_match?: number}} Change */
/**
 * @typedef {object} Update
 * @property {string | undefined} cursor The stream's position.
 * @property {boolean} fresh Whether the stream is alive, and says that the feed is fresh.
 * @property {Change[]} changes
 * @property {boolean} reset Whether changes may have been missed.
 */
/** @typedef {Update & {leader: number, serial: number}} Message */

/**
 * Doubles with each failure. It is random, so that a crowd does not return all at once.
 * @param {number} first
 * @param {number} failures
 */
export function backoff(first, failures) {
  return Math.min(first * 2 ** failures, MAX_RETRY_MS) * (0.5 + Math.random() / 2);
}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class SharedStream {
  #url;
  #options;
  #onUpdate;
  #channel;
  /** @type {Message} The last one, from whichever tab. */
  #last = { leader: 0, serial: 0, cursor: undefined, fresh: false, changes: [], reset: false };
  /** This tab's id while it leads, or 0. Of two leaders, the higher id stays. */
  #id = 0;
  #hasHeard = false;
  #request = new AbortController();
  /** By the wall clock, which unlike a timer goes on while the computer sleeps. */
  #deadline = Infinity;

  /**
   * @param {URL} url
   * @param {{silenceMs: number, retryMs: number}} options
   * @param {(update: Update) => void} onUpdate
   */
  constructor(url, options, onUpdate) {
    this.#url = url;
    this.#options = options;
    this.#onUpdate = onUpdate;
    this.#channel = new BroadcastChannel(`feedkeeper ${url}`);
    this.#channel.onmessage = ({ data }) => this.#receive(data);
    this.#channel.postMessage("ping");
    setTimeout(() => {
      this.#check();
      setInterval(() => this.#check(), CHECK_MS);
    }, FIRST_CHECK_MS);
    // A frozen tab would keep its connection.
    globalThis.document?.addEventListener("freeze", () => this.#resign());
  }

  #check() {
    if (this.#id) {
      if (Date.now() > this.#deadline) this.#request.abort();
    } else if (this.#hasHeard) {
      this.#hasHeard = false;
      this.#channel.postMessage("ping");
    } else {
      this.#lead();
    }
  }

  /** @param {Message | "ping"} message */
  #receive(message) {
    if (message === "ping" || message.leader < this.#id) {
      if (!this.#id) return;
      // A hidden leader's own timer may run only once a minute.
      this.#check();
      this.#publish({});
    } else {
      this.#resign();
      this.#hasHeard = true;
      this.#deliver(message);
    }
  }

  #resign() {
    this.#id = 0;
    this.#request.abort();
  }

  /** @param {Partial<Update>} update */
  #publish(update) {
    const serial = this.#last.serial + 1;
    const message = { ...this.#last, changes: [], reset: false, ...update, leader: this.#id, serial };
    this.#channel.postMessage(message);
    this.#deliver(message);
  }

  /** @param {Message} message */
  #deliver(message) {
    const isNext = message.leader === this.#last.leader && message.serial === this.#last.serial + 1;
    this.#last = message;
    this.#onUpdate({ ...message, reset: message.reset || !isNext });
  }

  async #lead() {
    const id = (this.#id = Date.now() + Math.random());
    this.#publish({ fresh: false });
    for (let failures = 0; this.#id === id; failures++) {
      try {
        for await (const events of this.#read()) {
          if (this.#id !== id) return;
          if (events.some((event) => event.type === "alive")) failures = 0;
          this.#publish(summarize(events, this.#last));
        }
      } catch (error) {
        if (this.#id === id) console.warn("feedkeeper: reopening the stream:", error);
      }
      if (this.#id !== id) return;
      this.#publish({ fresh: false });
      await sleep(backoff(this.#options.retryMs, failures));
    }
  }

  /** Yields the events of one connection. `EventSource` would not tell a 410 from a 502. */
  async *#read() {
    const url = new URL(this.#url);
    url.searchParams.set("after", this.#last.cursor ?? "now");
    const request = (this.#request = new AbortController());
    const extendDeadline = () => (this.#deadline = Date.now() + this.#options.silenceMs);
    try {
      extendDeadline();
      const reply = await fetch(url, { signal: request.signal, cache: "no-store" });
      if (reply.status === 410) this.#publish({ cursor: undefined });
      if (!reply.ok || !reply.body) throw new Error(`status ${reply.status}`);
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ; ) {
        const { done, value } = await reader.read();
        if (done) return;
        extendDeadline();
        const blocks = (rest + value).split("\n\n");
        rest = blocks.pop() ?? "";
        if (blocks.length) yield blocks.map(parseEvent);
      }
    } finally {
      request.abort();
    }
  }
}

/** @param {string} block */
function parseEvent(block) {
  const lines = block.split("\n");
  const field = (/** @type {string} */ name) =>
    lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
  return { type: field("event"), id: field("id"), data: JSON.parse(field("data") ?? "null") };
}

/**
 * @param {ReturnType<typeof parseEvent>[]} events
 * @param {Update} before
 * @returns {Update}
 */
function summarize(events, before) {
  let { cursor, fresh } = before;
  let reset = false;
  const changes = [];
  for (const { type, id, data } of events) {
    if (type === "change") changes.push(data);
    if (type === "alive") fresh = data.fresh === true;
    if (type === "outage" || type === "busy") fresh = false;
    // Until the log can be read, the id only repeats what was asked for.
    if (!id || id === "now") continue;
    // What was loaded before the first cursor may be older than it.
    if (type === "reset" || !cursor) reset = true;
    cursor = id;
  }
  return { cursor, fresh, changes, reset };
}
