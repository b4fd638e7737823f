// Keeps matches up to date in a page. See docs/site.md.

import { SharedStream, backoff, sleep } from "./stream.js";

/** What a score depends on. Without the odds' tables, a price tick never reaches the browser. */
const TABLES = ["event", "event_participants", "result", "incident", "property"];
/** When more matches than this change at once, the lists are loaded again. */
const MAX_IDS = 200;

/**
 * @typedef {object} Options
 * @property {string} api The address of the routes, such as `/feed/api`.
 * @property {string} [token] The read token, unless the proxy adds it.
 * @property {string[]} [tables] The tables whose changes cause a fetch.
 * @property {(isLive: boolean) => void} [onLive] Called when `isLive` changes. It starts as false.
 * @property {number} [silenceMs] A stream that is silent for this long is reopened.
 * @property {number} [timeoutMs] A fetch that takes this long is tried again.
 * @property {number} [retryMs] The wait after a first failure.
 * @property {number} [gatherMs] How long changes are gathered for one fetch.
 * @property {number} [reloadMs] How often all is loaded again: a new name or logo names no match.
 */
/** @typedef {{id: number, [field: string]: any}} Match A document, as in `/api/openapi.json`. */
/** @typedef {Record<string, string | number>} Query */
/** @typedef {{reload(): void, stop(): void}} Subscription */
/** @typedef {Map<number, Set<string>>} Changed The tables that have changed, by match. */

export class Feed {
  #options;
  /** @type {Set<{note(update: import("./stream.js").Update): void, isCurrent(): boolean}>} */
  #followers = new Set();
  /** @type {string | undefined} */
  #cursor;
  #isFresh = false;
  #isLive = false;

  /** @param {Options} options */
  constructor(options) {
    const times = { silenceMs: 25_000, timeoutMs: 10_000, retryMs: 1000, gatherMs: 250, reloadMs: 300_000 };
    this.#options = { tables: TABLES, ...times, ...options };
    const url = this.url("changes/stream", { table: this.#options.tables.join() });
    new SharedStream(url, this.#options, (update) => {
      this.#cursor = update.cursor;
      this.#isFresh = update.fresh;
      this.#followers.forEach((follower) => follower.note(update));
      this.#updateLive();
    });
  }

  /** Whether the feed is fresh, the stream is alive, and all that is followed has loaded. */
  get isLive() {
    return this.#isLive;
  }

  /**
   * The address of a route, with the token: `feed.url("images/7")`.
   * @param {string} path
   * @param {Query} [query]
   */
  url(path, query = {}) {
    const { api, token } = this.#options;
    const url = new URL(`${api}/${path}`, globalThis.location?.href);
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
    if (token) url.searchParams.set("token", token);
    return url;
  }

  /**
   * Follows the matches of some lists, as they come, change and go.
   * @param {object} selection
   * @param {() => Query[]} selection.lists The filters of each list.
   * @param {(match: Match) => boolean} selection.belongs Whether a changed match is in one of them.
   * @param {Query} [selection.query] What shapes the documents, such as `sides` or `language`.
   * @param {(matches: Match[]) => void} onMatches Gets them all, by start.
   * @returns {Subscription}
   */
  followLists({ lists, belongs, query = {} }, onMatches) {
    /** @type {Map<number, Match>} */
    let matches = new Map();
    return this.#follow(onMatches, async (changed) => {
      // Only its `event` row can bring a match in, by a new start or status.
      const relevant = [...(changed ?? [])].filter(([id, tables]) => matches.has(id) || tables.has("event"));
      const ids = relevant.map(([id]) => id).sort((a, b) => a - b);
      if (!changed || ids.length > MAX_IDS) {
        const pages = await Promise.all(lists().map((list) => this.#list({ ...query, ...list })));
        matches = new Map(pages.flat().map((match) => [match.id, match]));
      } else if (ids.length) {
        const found = await this.#list({ ...query, ids: ids.join() });
        for (const id of ids) matches.delete(id);
        for (const match of found.filter(belongs)) matches.set(match.id, match);
      } else {
        return undefined;
      }
      return [...matches.values()].sort((a, b) => (a.start ?? "").localeCompare(b.start ?? "") || a.id - b.id);
    });
  }

  /**
   * Follows one match's whole document, with its incidents and line-ups.
   * @param {number} id
   * @param {(match: Match | null) => void} onMatch Gets null while there is no such match.
   * @param {Query} [query]
   * @returns {Subscription}
   */
  followMatch(id, onMatch, query = {}) {
    return this.#follow(onMatch, async (changed) => {
      if (changed && !changed.has(Number(id))) return undefined;
      return this.#get(`matches/${id}`, query);
    });
  }

  /**
   * Runs one load at a time, so that an old reply never replaces a newer one.
   * @template T
   * @param {(content: T) => void} show
   * @param {(changed: Changed | null) => Promise<T | undefined>} load Null asks for everything.
   * @returns {Subscription}
   */
  #follow(show, load) {
    const { gatherMs, retryMs, reloadMs } = this.#options;
    /** @type {Changed | null} */
    let pending = null;
    let [isRunning, isCurrent, failures] = [false, false, 0];
    const isFollowed = () => this.#followers.has(follower);

    const run = async () => {
      if (isRunning) return;
      isRunning = true;
      while (pending?.size !== 0) {
        await sleep(failures ? backoff(retryMs, failures - 1) : gatherMs);
        if (!isFollowed()) return;
        const changed = pending;
        pending = new Map();
        try {
          const content = await load(changed);
          // Queued, so that a fault of the page is not taken for a failed load.
          if (content !== undefined && isFollowed()) queueMicrotask(() => show(content));
          [isCurrent, failures] = [true, 0];
        } catch (error) {
          console.warn("feedkeeper: loading again:", error);
          [pending, isCurrent, failures] = [null, false, failures + 1];
        }
        queueMicrotask(() => this.#updateLive());
      }
      isRunning = false;
    };
    const reload = () => {
      pending = null;
      run();
    };
    const follower = {
      isCurrent: () => isCurrent,
      note(/** @type {import("./stream.js").Update} */ { changes, reset }) {
        if (reset) return reload();
        for (const { table, match, previous_match } of changes) {
          for (const id of [match, previous_match]) {
            if (id != null) pending?.set(id, (pending.get(id) ?? new Set()).add(table));
          }
        }
        run();
      },
    };

    // Before the stream has begun, its first update starts the load.
    this.#followers.add(follower);
    if (this.#cursor) run();
    const timer = setInterval(reload, reloadMs);
    const stop = () => {
      clearInterval(timer);
      this.#followers.delete(follower);
    };
    return { reload, stop };
  }

  #updateLive() {
    const isLive = this.#isFresh && [...this.#followers].every((follower) => follower.isCurrent());
    if (isLive === this.#isLive) return;
    this.#isLive = isLive;
    queueMicrotask(() => this.#options.onLive?.(isLive));
  }

  /**
   * Every page of a list.
   * @param {Query} query
   * @returns {Promise<Match[]>}
   */
  async #list(query) {
    const matches = [];
    for (let after = {}; ; ) {
      const page = await this.#get("matches", { limit: 1000, ...query, ...after });
      if (!page) throw new Error(`there is no route ${this.#options.api}/matches. Correct the option api`);
      matches.push(...page.matches);
      if (page.next === null) return matches;
      after = { after: page.next };
    }
  }

  /**
   * With `min`, the reply is never older than the last change that was heard of.
   * @param {string} path
   * @param {Query} query
   */
  async #get(path, query) {
    const url = this.url(path, this.#cursor ? { ...query, min: this.#cursor } : query);
    const reply = await fetch(url, { signal: AbortSignal.timeout(this.#options.timeoutMs) });
    if (reply.status === 404) return null;
    if (!reply.ok) throw new Error(`${path} gave status ${reply.status}: ${await reply.text()}`);
    return reply.json();
  }
}
