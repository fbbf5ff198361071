-- A prediction of age and gender as a vector of 30 probability bins, and arithmetic on such
-- vectors. The stored columns that hold them are named `cells` or end in `_cells`.
-- depends: metrics

-- A visit's age is a logistic distribution, whose scale is its std times sqrt(3) / pi.
create or replace temp macro p_younger(limit_years, age_years, age_sd_years) as
    1 / (1 + exp(
        least((age_years - limit_years) / (0.5513289 * greatest(age_sd_years, 0.01)), 50)
    ));

-- The probability that a visit is in a target: 0 for an apparent minor, null for an unknown age.
create or replace temp macro p_in_target(
    age_years, age_sd_years, p_female, target_gender, target_age_min, target_age_max
) as case
    when age_years is null then null
    when is_minor(age_years) then 0
    else case target_gender when 'female' then p_female when 'male' then 1 - p_female else 1 end * (
        if(target_age_max is null, 1, p_younger(target_age_max + 1, age_years, age_sd_years))
        - p_younger(target_age_min, age_years, age_sd_years)
    )
end;

create or replace temp macro scale_cells(cells, factor) as
    list_transform(cells, lambda cell: cell * factor);

-- A prediction's probability of being under 18, and then of each adult age band. The one-element
-- list binds the cumulative probabilities to a name, so that they are computed once.
create or replace temp macro age_bands(age_years, age_sd_years) as list_transform(
    [list_transform(
        age_band_starts_years(), lambda start_years: p_younger(start_years, age_years, age_sd_years)
    )],
    lambda cumulative:
        list_transform(cumulative || [1], lambda p, i: p - if(i = 1, 0, cumulative[i - 1]))
)[1];

-- A prediction's 30 bins, which sum to 1: apparent child, apparent teen, and then an apparent
-- adult's age bands as a woman and as a man. Null if the age is unknown.
create or replace temp macro cells_of(age_years, age_sd_years, p_female) as case
    when is_minor(age_years) then
        list_resize(if(age_years < teen_years(), [1, 0], [0, 1])::double[], 30, 0)
    when age_years is not null then list_transform(
        [age_bands(age_years, age_sd_years)],
        lambda bands: [0, 0]
            || scale_cells(bands, coalesce(p_female, 0.5))
            || scale_cells(bands, 1 - coalesce(p_female, 0.5))
    )[1]
end;

-- An aggregate: the element-wise sum of a group's vectors.
create or replace temp macro sum_cells(cells) as case when count(cells) > 0 then [
    sum(cells[1]), sum(cells[2]), sum(cells[3]), sum(cells[4]), sum(cells[5]), sum(cells[6]),
    sum(cells[7]), sum(cells[8]), sum(cells[9]), sum(cells[10]), sum(cells[11]), sum(cells[12]),
    sum(cells[13]), sum(cells[14]), sum(cells[15]), sum(cells[16]), sum(cells[17]), sum(cells[18]),
    sum(cells[19]), sum(cells[20]), sum(cells[21]), sum(cells[22]), sum(cells[23]), sum(cells[24]),
    sum(cells[25]), sum(cells[26]), sum(cells[27]), sum(cells[28]), sum(cells[29]), sum(cells[30])
] end;

-- The expected count in a target, given a vector column of `target_weights`. The inner product
-- rejects null elements even under a null list, which is what `sum_cells` leaves there.
create or replace temp macro in_target(cells, weights) as list_inner_product(
    list_transform(cells, lambda cell: coalesce(cell::double, 0)), weights::double[]
);

-- The same for the stored vectors of a roll-up, or any that are not null. It is twice as fast.
create or replace temp macro weigh_bins(cells, weights) as
    list_inner_product(cells::double[], weights::double[]);

-- The sum of such a vector's bins, which is faster than `list_sum`.
create or replace temp macro count_in_bins(cells) as weigh_bins(cells, list_resize([1], 30, 1));
