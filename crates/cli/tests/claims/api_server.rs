//! An API server on loopback that holds some objects, and takes no write but a dry run.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::{Value, json};

use crate::support;

#[derive(Default)]
pub struct ApiServer {
    pub objects: Vec<Value>,
    /// Each pod's name, and its log.
    pub logs: &'static [(&'static str, &'static str)],
    /// The only namespace in which the user has rights.
    pub confined_to: Option<&'static str>,
    /// Resources that the user may not use at all.
    pub forbidden: &'static [&'static str],
    /// Resources that have no CRD.
    pub absent: &'static [&'static str],
    /// The message with which each write is forbidden.
    pub refusal: Option<&'static str>,
}

pub struct Running(String);

impl Running {
    /// The arguments are split at spaces.
    pub fn run(&self, arguments: &str, input: &str) -> (i32, String, String) {
        let ran = support::run(&Vec::from_iter(arguments.split(' ').chain(["--server", &self.0])), input);
        println!("$ {arguments}\n{}{}", ran.2, ran.1);
        ran
    }

    pub fn json(&self, arguments: &str, input: &str) -> (i32, Value) {
        let (code, output, _) = self.run(&format!("{arguments} -o json"), input);
        (code, serde_json::from_str(&output).unwrap())
    }
}

impl ApiServer {
    /// For a user with `edit` in one namespace.
    pub fn for_team(namespace: &'static str, objects: Vec<Value>) -> Running {
        Self { objects, confined_to: Some(namespace), ..Self::default() }.start()
    }

    pub fn for_administrator(objects: Vec<Value>) -> Running {
        Self { objects, ..Self::default() }.start()
    }

    pub fn start(self) -> Running {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().for_each(|it| self.serve(&it.unwrap())));
        Running(address)
    }

    fn serve(&self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
        let Some((method, rest)) = head.first().and_then(|it| it.split_once(' ')) else { return };
        let length = head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body).unwrap();
        let target = rest.split(' ').next().unwrap();
        let (code, answer) = self.answer(method, target, serde_json::from_slice(&body).unwrap_or_default());
        let answer = answer.as_str().map_or_else(|| answer.to_string(), String::from);
        drop(write!(
            stream,
            "HTTP/1.1 {code} -\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{answer}"
        ));
    }

    fn answer(&self, method: &str, target: &str, body: Value) -> (u16, Value) {
        let failure = |code: u16, reason: &str, message: &str| {
            (code, json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}))
        };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let words = Vec::from_iter(path.split('/').skip(if path.starts_with("/apis/") { 4 } else { 3 }));
        let (namespace, resource, name) = match words[..] {
            ["namespaces", name] => (Some(name), "namespaces", Some(name)),
            ["namespaces", namespace, resource] => (Some(namespace), resource, None),
            ["namespaces", namespace, resource, name] => (Some(namespace), resource, Some(name)),
            ["namespaces", namespace, "pods", _, "log"] => (Some(namespace), "pods/log", None),
            [resource] => (None, resource, None),
            _ => return failure(404, "NotFound", "no such path"),
        };
        if self.forbidden.contains(&resource) || self.confined_to.is_some_and(|own| namespace != Some(own)) {
            return failure(403, "Forbidden", &format!("{resource} is forbidden"));
        }
        if self.absent.contains(&resource) {
            return failure(404, "NotFound", "no such path");
        }
        if let ["namespaces", _, "pods", name, "log"] = words[..] {
            return (200, self.logs.iter().filter(|it| it.0 == name).map(|it| it.1).collect::<String>().into());
        }
        let is_meant = |it: &&Value| {
            let (kind, metadata) = (it["kind"].as_str().unwrap().to_lowercase(), &it["metadata"]);
            resource.starts_with(&kind)
                && namespace.is_none_or(|it| *metadata.get("namespace").unwrap_or(&metadata["name"]) == it)
                && name.is_none_or(|it| metadata["name"] == it)
        };
        let mut found = self.objects.iter().filter(is_meant).cloned();
        match (method, self.refusal) {
            ("GET", _) if name.is_none() => (200, json!({"metadata": {}, "items": Vec::from_iter(found)})),
            ("GET", _) => found.next().map_or(failure(404, "NotFound", "no such object"), |it| (200, it)),
            _ if !query.contains("dryRun=All") => failure(500, "InternalError", "the plugin sent a write"),
            (_, Some(refusal)) => failure(403, "Forbidden", refusal),
            ("PATCH", _) => (200, patched(found.next().unwrap(), body)),
            _ => (201, body),
        }
    }
}

fn patched(old: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut fields = old.as_object().cloned().unwrap_or_default();
    for (key, value) in patch {
        let old = fields.remove(&key).unwrap_or_default();
        fields.extend((!value.is_null()).then(|| (key, patched(old, value))));
    }
    fields.into()
}
