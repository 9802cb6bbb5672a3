// Talking to tymbal. Whatever fails throws an error that can be shown as it is.

export async function fetched(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("tymbal has stopped, so nothing more is saved. Run “tymbal review” again to carry on.");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function get(path, query = {}) {
  return (await fetched(`${path}?${new URLSearchParams(query)}`)).json();
}

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await fetched(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
