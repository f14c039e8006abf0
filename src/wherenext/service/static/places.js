// How a place is shown, in the lists and on the map.
import { describe, parse } from "./clock.js";
import { element } from "./dom.js";

// An id such as "High Street" is a name already.
const isCode = (id) => /^[0-9a-f-]+$/i.test(id);
export const nameOf = ({ place, name, category }) => name ?? category ?? (isCode(place) ? `Place ${place}` : place);

export function placeCard(place, best) {
  // Without a name, a short end of the id tells one coffee shop from the next.
  const kind = place.name ? place.category : place.category && shortId(place.place);
  const about = element("span", { className: "quiet" }, [kind, distance(place.km)].filter(Boolean).join(" · "));
  return [
    element("div", { className: "title" }, element("strong", { dir: "auto" }, nameOf(place)), " ", about),
    place.probability !== null && chance(place.probability, best.probability),
    place.reasons.length > 0 && element("p", { className: "reasons" }, ...place.reasons.map((why) => element("span", {}, why))),
  ].filter(Boolean);
}

export function checkInButton(place, checkIn, className = "") {
  const properties = { className, ariaLabel: `Check in at ${nameOf(place)}`, onclick: () => checkIn(place) };
  return element("button", properties, "Check in");
}

export function rankedItem(place, rank, best, actions) {
  const number = element("span", { className: "rank", ariaHidden: "true" }, `${rank + 1}`);
  const item = element("li", {}, number, ...placeCard(place, best), checkInButton(place, actions.checkIn));
  item.dataset.place = place.place;
  for (const event of ["pointerenter", "focusin"]) item.addEventListener(event, () => actions.light(rank));
  for (const event of ["pointerleave", "focusout"]) item.addEventListener(event, () => actions.light(null));
  return item;
}

export function trailItem(visit) {
  const time = element("time", { dateTime: visit.local_time }, describe(parse(visit.local_time)));
  return element("li", {}, element("span", { dir: "auto" }, nameOf(visit)), time);
}

function chance(probability, highest) {
  const fill = element("span", { className: "fill" });
  fill.style.width = `${(100 * probability) / (highest || 1)}%`;
  const percent = probability < 0.001 ? "<0.1" : (100 * probability).toFixed(probability < 0.0995 ? 1 : 0);
  const number = element("b", { title: "The chance that this is their next visit" }, `${percent}%`);
  return element("div", { className: "chance" }, number, element("span", { className: "track" }, fill));
}

const shortId = (id) => (id.length > 8 && isCode(id) ? `…${id.slice(-6)}` : id);

export function distance(km) {
  if (km === null) return null;
  if (km < 0.005) return "here";
  return km < 0.995 ? `${Math.round(km * 100) * 10} m` : `${km.toFixed(km < 10 ? 1 : 0)} km`;
}
