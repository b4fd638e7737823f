// Today's matches and those in play. Text from the feed only ever goes into text nodes.

import { Feed } from "./feedkeeper.js";

const feed = new Feed({ api: "/feed/api", onLive: showState });

/** A logo that the proxy or an outage refused is tried again after each of these waits. */
const LOGO_RETRIES_MS = [2000, 10_000, 60_000];

const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
const isInPlay = (match) => match.status === "inprogress";
/** The visitor's date at an instant, as 2026-03-20. */
const dayOf = (time) => new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
let today = dayOf(new Date());
/** Each match's row, kept until the match changes. */
const rows = new WeakMap();

const subscription = feed.followLists(
  {
    lists: () => [{ date: today, tz }, { status: "inprogress" }],
    belongs: (match) => isInPlay(match) || (match.start !== null && dayOf(new Date(match.start)) === today),
    query: { sides: 3 },
  },
  showMatches,
);
setInterval(() => {
  if (today === dayOf(new Date())) return;
  today = dayOf(new Date());
  subscription.reload();
}, 10_000);

function showState(isLive) {
  document.body.classList.toggle("live", isLive);
  document.getElementById("state").textContent = isLive ? "Live" : "Delayed";
}

function showMatches(matches) {
  const date = new Date().toLocaleDateString([], { weekday: "short", day: "numeric", month: "short" });
  document.getElementById("date").textContent = date;
  document.getElementById("matches").replaceChildren(
    ...section("In play", matches.filter(isInPlay)),
    ...section("Today", matches.filter((match) => !isInPlay(match))),
    matches.length ? "" : element("p", "note", "No matches today."),
  );
}

/** A heading, and a card for each stage. */
function section(title, matches) {
  const cards = new Map();
  for (const match of matches) {
    const stage = match.stage?.id;
    if (!cards.has(stage)) cards.set(stage, card(match));
    if (!rows.has(match)) rows.set(match, row(match));
    cards.get(stage).append(rows.get(match));
  }
  return matches.length ? [element("h2", "", title), ...cards.values()] : [];
}

function card({ sport, country, competition, stage }) {
  const place = [sport?.name, country?.name].filter(Boolean).join(" · ");
  const name = stage?.name ?? competition?.name ?? "Other matches";
  return element("section", "card", element("h3", "", name, " ", element("small", "", place)));
}

function row(match) {
  const start = match.start && new Date(match.start).toLocaleTimeString([], { timeStyle: "short" });
  // Postponed and abandoned matches are `notstarted` too. Only the status 1 says nothing.
  const status = match.status_id === 1 ? null : match.status_description;
  const when = element("p", "when", element("time", "", start), element("span", "status", status));
  const isRace = match.format === "race";
  const sides = match.sides.filter((side) => side.partner_of === null);
  const lines = sides.map((side) => {
    const line = element("p", "side", ...(isRace ? entrant(side) : team(side, match)));
    line.classList.toggle("winner", match.winner !== null && side.number === match.winner);
    return line;
  });
  const title = isRace || sides.length < 2 ? element("p", "title", match.name) : null;
  const article = element("article", isInPlay(match) ? "in-play" : "", when, element("div", "", title, ...lines));
  article.id = `match-${match.id}`;
  return article;
}

function team(side, match) {
  const players = [side, ...match.sides.filter((other) => other.partner_of === side.number)];
  const periods = side.periods.map(({ code, score, tiebreak }) =>
    Object.assign(element("span", "period", score, element("sup", "", tiebreak)), { title: code }),
  );
  return [
    logo(side),
    element("span", "name", players.map((player) => player.name ?? "?").join(" / ")),
    ...periods,
    side.shootout === null ? null : element("span", "aside", `(${side.shootout})`),
    element("span", "score", side.score),
  ];
}

function entrant(side) {
  const rank = element("span", "rank", side.rank);
  return [rank, logo(side), element("span", "name", side.name ?? "?"), element("span", "aside", side.results.duration)];
}

/** The name's first letter, until the logo has loaded. */
function logo(side) {
  const badge = element("span", "logo");
  badge.dataset.initial = [...(side.name ?? "")][0] ?? "";
  if (side.logo === null) return badge;
  const [image, waits] = [new Image(), [...LOGO_RETRIES_MS]];
  const load = () => (image.src = feed.url(`images/${side.logo}`).href);
  Object.assign(image, { alt: "", loading: "lazy" });
  image.onload = () => badge.classList.add("loaded");
  image.onerror = () => waits.length && setTimeout(load, waits.shift());
  load();
  badge.append(image);
  return badge;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter((child) => child != null));
  return node;
}
