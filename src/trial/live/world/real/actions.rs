//! Runs the plan's own queries and commands: `prepare`, `advance` and the counts.

use std::time::{Duration, Instant};

use super::RealWorld;
use crate::trial::error::{TrialError, one_line};
use crate::trial::live::plan::Action;
use crate::trial::live::quote;
use crate::trial::live::service::{Aged, ServiceError};
use crate::trial::live::template::{Key, Values};
use crate::trial::live::world::actor::{Process, exits};
use crate::trial::live::world::output::Output;
use crate::trial::moves::Message;

/// For one of the plan's commands to end.
const PATIENCE: Duration = Duration::from_secs(60);

impl RealWorld<'_> {
    /// The message's key in this schedule. A new one is prepared for.
    pub(super) fn key(&mut self, message: Message) -> Result<Key, TrialError> {
        if let Some(key) = self.keys.get(message) {
            return Ok(key.clone());
        }
        let key = Key::new()?;
        for action in &self.plan.clone().prepare {
            self.perform_action(action, &key.values())?.map_err(|error| refused(action, &error))?;
        }
        self.keys.add(message, key.clone());
        Ok(key)
    }

    pub(super) fn advance(&mut self, by: Duration) -> Result<Aged, TrialError> {
        let (plan, mut aged) = (self.plan.clone(), Aged::default());
        let values = self.key(Message::First)?.values().with("seconds", by.as_secs());
        for action in &plan.time.advance {
            aged.more_to_come = true;
            match self.perform_action(action, &values)? {
                Ok(_) => aged.moved = true,
                // Nobody else could take over a row that the stalled worker has locked, either.
                Err(ServiceError::Locked) => {}
                Err(error) => return Err(refused(action, &error)),
            }
        }
        Ok(aged)
    }

    pub(super) fn count_by(
        &mut self,
        action: &Action,
        message: Message,
    ) -> Result<usize, TrialError> {
        let values = self.key(message)?.values();
        let printed =
            self.perform_action(action, &values)?.map_err(|error| refused(action, &error))?;
        let printed = printed.unwrap_or("0".into());
        let last = printed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        // A sum of money may come as 1.00.
        let number = last.trim().parse::<f64>().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        number.map(|times| times as usize).ok_or_else(|| {
            TrialError::Invalid(format!(
                "{} gave \"{}\": it must give how often the effect happened, as a whole number",
                action.key,
                one_line(last)
            ))
        })
    }

    /// The value or the output that an action gave, or else what its service said.
    fn perform_action(
        &mut self,
        action: &Action,
        values: &Values,
    ) -> Result<Result<Option<String>, ServiceError>, TrialError> {
        match action.service {
            Some(service) => Ok(self.services[service].run(&values.fill(&action.text))),
            None => self.run_command(action, values).map(|printed| Ok(Some(printed))),
        }
    }

    fn run_command(
        &mut self,
        Action { key, text, .. }: &Action,
        values: &Values,
    ) -> Result<String, TrialError> {
        let unable = |error| TrialError::Environment(format!("could not run {key}: {error}"));
        let (printed, stdout) = Output::pipe().map_err(unable)?;
        let mut process = Process::start(
            &self.plan,
            text,
            &Default::default(),
            values,
            &self.direct,
            Some(stdout),
        )
        .map_err(unable)?;
        let started = Instant::now();
        let why = loop {
            self.check_time()?;
            match process.group.status() {
                Some(status) => break (!status.success()).then(|| exits(status)),
                None if started.elapsed() > PATIENCE => {
                    break Some("did not end within a minute".into());
                }
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        let (errors, printed) = (process.finish(), printed.finish());
        match why {
            None => Ok(printed),
            Some(why) => Err(TrialError::Invalid(format!(
                "{key} {why}: it must exit with 0{}",
                quote(&(printed + &errors))
            ))),
        }
    }
}

fn refused(action: &Action, error: &ServiceError) -> TrialError {
    TrialError::Invalid(format!("{} failed: {error}", action.key))
}
