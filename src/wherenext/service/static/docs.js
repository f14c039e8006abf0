// The API's reference, drawn from its OpenAPI description, with a form to try each route.
import { send } from "./client.js";
import { byId, element } from "./dom.js";

const api = await (await fetch("openapi.json")).json();

/** A schema in the manner of a TypeScript type. */
function shape(schema, indent = "") {
  if (schema.$ref) return shape(api.components.schemas[schema.$ref.split("/").at(-1)], indent);
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return choices.map((choice) => shape(choice, indent)).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map((item) => shape(item)).join(", ")}]`;
  if (schema.items) return `[${shape(schema.items, indent)}, …${schema.maxItems ? ` up to ${schema.maxItems}` : ""}]`;
  if (!schema.properties) {
    const range = "minimum" in schema ? ` (${schema.minimum} to ${schema.maximum ?? "any"})` : "";
    return [schema.type ?? "any"].flat().join(" | ") + range;
  }
  const lines = Object.entries(schema.properties).map(([name, field]) => {
    const [mark, note] = [schema.required?.includes(name) ? "" : "?", field.description ? `  // ${field.description}` : ""];
    return `${indent}  ${name}${mark}: ${shape(field, `${indent}  `)}${note}\n`;
  });
  return `{\n${lines.join("")}${indent}}`;
}

function field({ name, required, schema, description }) {
  const input = element("input", { name, required, placeholder: schema.default ?? "" });
  const about = `${description ?? ""} ${shape(schema).replace(" | null", "")}`;
  return element("label", {}, element("code", {}, name), input, element("span", { className: "quiet" }, about));
}

function addressOf(path, parameters, form) {
  const value = (name) => form.elements[name].value;
  const query = parameters.filter((each) => each.in === "query" && value(each.name)).map(({ name }) => [name, value(name)]);
  return `${path.slice(1).replace(/{(\w+)}/g, (_, name) => encodeURIComponent(value(name)))}?${new URLSearchParams(query)}`;
}

function route(path, method, { description, parameters = [], requestBody, responses }) {
  const [taken, given] = [requestBody, responses[200]].map((part) => part?.content["application/json"]?.schema);
  const section = (title, schema) => (schema ? [element("h2", {}, title), element("pre", {}, shape(schema))] : []);
  const body = taken && element("textarea", { rows: 5, ariaLabel: "Body", value: JSON.stringify(taken.examples[0]) });
  const result = element("pre", { role: "status" });
  const fields = [...parameters.map(field), ...section("Takes", taken), body];
  const form = element("form", {}, ...fields, element("button", {}, "Send"), result, ...section("Gives", given));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      const response = await send(method, addressOf(path, parameters, form), body?.value);
      const text = given ? JSON.stringify(await response.json(), null, 2) : await response.text();
      result.textContent = `${response.status}\n${text}`;
    } catch (error) {
      result.textContent = error.message;
    }
  });
  const title = [element("b", {}, method), element("code", {}, path), element("p", { className: "quiet" }, description)];
  return element("details", {}, element("summary", {}, ...title), form);
}

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(methods)) byId("routes").append(route(path, method.toUpperCase(), operation));
}
