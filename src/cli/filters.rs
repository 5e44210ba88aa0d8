//! The flags that narrow a search or a watch.

#[derive(clap::Args)]
pub struct Filters {
    /// A kind of record, or any [default: lessons]
    #[arg(long)]
    kind: Option<String>,
    /// Only records with this tag, or with either of a,b; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Only records about this system, or about either of a,b; may be repeated
    #[arg(long)]
    system: Vec<String>,
    /// Only postmortems with this cause; may be repeated
    #[arg(long)]
    cause: Vec<String>,
    /// Only postmortems with this outcome; may be repeated
    #[arg(long)]
    outcome: Vec<String>,
    /// Only schemas with this gate
    #[arg(long)]
    gate: Option<String>,
    /// Only schemas with a trial that had this verdict. For once, none that counts may be worse
    #[arg(long, value_name = "VERDICT")]
    trial: Option<String>,
    /// Only what this key stands by
    #[arg(long, value_name = "KEY")]
    signer: Option<String>,
    /// Only what this key, those it vouches for, or their delegates stand by
    #[arg(long, value_name = "KEY")]
    fleet: Option<String>,
}

impl Filters {
    /// The filters as query parameters of `GET /api/records`.
    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let given = [
            ("kind", self.kind.as_slice()),
            ("tag", &self.tag),
            ("system", &self.system),
            ("cause", &self.cause),
            ("outcome", &self.outcome),
            ("gate", self.gate.as_slice()),
            ("trial", self.trial.as_slice()),
            ("signer", self.signer.as_slice()),
            ("fleet", self.fleet.as_slice()),
        ];
        given.into_iter().flat_map(|(name, all)| all.iter().map(move |one| (name, one.as_str())))
    }
}
