// The map page: ask the service about one person, and show the answer.
import { get, post } from "./client.js";
import * as clock from "./clock.js";
import { Controls } from "./controls.js";
import { byId, element } from "./dom.js";
import { CityMap, isLocated } from "./map.js";
import { nameOf, rankedItem, trailItem } from "./places.js";

const TRAIL_LENGTH = 10;
const CITY_POINTS = 8000;
const STATUS_MS = 6000;
const main = document.querySelector("main");

let person = null; // user, total, checkins, and `last`, the moment from which the chosen time is counted
let shownPerson = null;
let lastQuestion = 0;
let lastPerson = 0;
let isCheckingIn = false;
let statusTimer = 0;

const actions = { checkIn: reporting(checkIn), light, tell };
const map = new CityMap(actions);
const controls = new Controls(reporting(ask));
const userPath = (user) => `users/${encodeURIComponent(user)}`;
const userInAddress = () => new URLSearchParams(location.hash.slice(1)).get("user");

function tell(text) {
  byId("status").textContent = text;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => (byId("status").textContent = ""), STATUS_MS);
}

function reporting(action) {
  return (...given) =>
    action(...given).catch((error) => {
      tell(error.message);
      main.ariaBusy = "false";
    });
}

function light(rank) {
  [...byId("ranked").children].forEach((item, index) => item.classList.toggle("lit", index === rank));
  map.light(rank);
}

async function showPerson(user) {
  const turn = ++lastPerson;
  main.ariaBusy = "true";
  const trail = await get(`${userPath(user)}/history`, { k: TRAIL_LENGTH });
  if (turn !== lastPerson) return;
  person = { ...trail, last: trail.total ? clock.parse(trail.checkins.at(-1).local_time) : clock.now() };
  byId("person").value = person.user;
  // The fragment never reaches a server or its logs.
  history.replaceState(null, "", `#${new URLSearchParams({ user: person.user })}`);
  controls.moveTo(clock.anHourAfter(person.last));
  await ask();
}

async function ask() {
  if (!person) return;
  const [turn, asked, time] = [++lastQuestion, person, controls.timeAfter(person.last)];
  main.ariaBusy = "true";
  const question = { time: time && clock.write(time), only: controls.only, reasons: true };
  const answer = await get(`${userPath(asked.user)}/recommendations`, question);
  if (turn !== lastQuestion) return;
  const [isNewPerson, before] = [asked.user !== shownPerson?.user, shownPerson];
  shownPerson = { ...asked, time };
  showLists(shownPerson, answer);
  map.show(asked.checkins, answer.recommendations, isNewPerson);
  main.ariaBusy = "false";
  if (isNewPerson || !before.total) await showCity([...answer.recommendations, ...asked.checkins], asked.user);
}

async function showCity(places, user) {
  const centre = places.findLast(isLocated);
  const { points } = await get("points", { near: centre && `${centre.lat},${centre.lon}`, k: CITY_POINTS });
  if (user === shownPerson.user) map.showCity(points);
}

function showLists({ total, checkins, last, time }, { model, recommendations: places }) {
  Object.assign(byId("model"), { textContent: model, hidden: false });
  const when = time ? `${clock.DAYS[clock.dayOf(time)]} at ${clock.hourText(clock.hourOf(time))}` : "any time";
  byId("heading").textContent = `Where next, ${when}?`;
  byId("context").textContent = total
    ? `Last seen at ${nameOf(checkins.at(-1))}, ${clock.describe(last)}`
    : "No check-ins yet. Check in somewhere to start a trail.";
  const notice = noticeFor(places);
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
  byId("ranked").replaceChildren(...places.map((place, rank) => rankedItem(place, rank, places[0], actions)));
  const trailHeading = `Their last ${checkins.length} of ${total.toLocaleString("en")} check-ins`;
  Object.assign(byId("trail-heading"), { textContent: trailHeading, hidden: !total });
  byId("trail").replaceChildren(...checkins.toReversed().map(trailItem));
}

function noticeFor(places) {
  if (!places.length) return "No place of this kind can be offered to them.";
  return places[0].fallback ? "The model has not learned this person, so this goes by place, time and popularity." : "";
}

async function checkIn(place) {
  if (isCheckingIn) return;
  isCheckingIn = true;
  try {
    const [{ user, last, time }, hadFocus] = [shownPerson, document.activeElement.matches("button:focus-visible")];
    const when = time ?? clock.anHourAfter(last);
    main.ariaBusy = "true";
    await post("checkins", { user, place: place.place, time: clock.write(when) });
    await showPerson(user);
    tell(`Stored a check-in at ${nameOf(place)}, ${clock.describe(when)}.`);
    if (hadFocus) byId("ranked").querySelector("button")?.focus();
  } finally {
    isCheckingIn = false;
  }
}

async function suggestPeople(q) {
  const { users } = await get("users", { q, k: 20 });
  const option = ({ user, checkins }) => element("option", { value: user, label: `${checkins} check-ins` });
  byId("people").replaceChildren(...users.map(option));
  return users;
}

async function showSomeoneElse() {
  const others = (await get("users", { k: 1000 })).users.filter(({ user }) => user !== person?.user);
  if (others.length) await showPerson(others[Math.floor(Math.random() * others.length)].user);
}

async function showTypedPerson(event) {
  event.preventDefault();
  if (byId("person").value.trim()) await showPerson(byId("person").value);
}

async function start() {
  controls.only = (await get("model")).only;
  const busiest = await suggestPeople("");
  await showPerson(userInAddress() || busiest[0]?.user || "someone");
}

byId("person-form").addEventListener("submit", reporting(showTypedPerson));
byId("person").addEventListener(
  "input",
  // Picking a suggestion gives one of these two kinds of event, and typing gives neither.
  reporting((event) =>
    [undefined, "insertReplacementText"].includes(event.inputType) ? showTypedPerson(event) : suggestPeople(event.target.value),
  ),
);
byId("someone-else").addEventListener("click", reporting(showSomeoneElse));
window.addEventListener("hashchange", reporting(async () => userInAddress() && showPerson(userInAddress())));
reporting(start)();
