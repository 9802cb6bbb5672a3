// Talking to tymbal. Whatever fails throws an error that can be shown as it is, with the answer's `status`.

/** A path counts from the page's own `api/`, unless it starts with a slash. */
export async function fetched(path, options) {
  const response = await fetch(new URL(path, new URL("api/", location.href)), options).catch(() => {
    throw new Error("tymbal has stopped, so nothing more is saved. Start it again to carry on.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  const words = isJson ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(words), { status: response.status });
}

export async function get(path, query = {}) {
  return (await fetched(`${path}?${new URLSearchParams(query)}`)).json();
}

export async function post(path, body, query = {}) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(body) };
  return (await fetched(`${path}?${new URLSearchParams(query)}`, options)).json();
}
